package clusterfile

import (
	"cmp"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// placeholder is what sealer's examples put in pk and pkPasswd.
const placeholder = "xxx"

var (
	loginFields    = []string{"user", "port", "passwd", "pk", "pkPasswd", "cert", "agent", "sudoPasswd", "encrypted"}
	variableName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	pastedKey      = regexp.MustCompile(`PRIVATE KEY|^(ssh|ecdsa|sk)-\S+ AAAA`)
	oneWordComment = regexp.MustCompile(`^#[^\s#]\S*$`)
)

func (r *reader) ssh(v value) SSH {
	m := r.fields(v, slices.Concat(loginFields, []string{"bastion"}))
	s := r.login(m)
	s.Bastion = r.bastion(m.get("bastion"))
	return s
}

func (r *reader) login(m mapping) SSH {
	s := SSH{
		User:       r.word(m.get("user")),
		Passwd:     r.secret(m.get("passwd")),
		PKPasswd:   r.secret(m.get("pkPasswd")),
		SudoPasswd: r.secret(m.get("sudoPasswd")),
		PK:         r.keyPath(m.get("pk")),
		Cert:       r.keyPath(m.get("cert")),
		Agent:      r.boolean(m.get("agent")),
	}
	s.Port, _ = r.integer(m.get("port"), 1, maxPort)
	if s.PK == placeholder {
		r.warn(m.get("pk"), "xxx is the placeholder from sealer's examples and is treated as unset", "give the path of a private key, or remove pk")
		s.PK = ""
	}
	if s.PK == "" && s.PKPasswd.Text == placeholder {
		s.PKPasswd = Secret{}
	}
	if r.flag(m.get("encrypted"), false) && s.Passwd.Text != "" {
		var readable bool
		if s.Passwd.Text, readable = decryptPassword(s.Passwd.Text); !readable {
			r.fail(m.get("passwd"), "is not a password that sealer encrypted", "remove encrypted, and give the real password")
		}
	}
	return s
}

func (r *reader) bastion(v value) *Bastion {
	if v.empty() {
		return nil
	}
	if v.node.Kind == yaml.ScalarNode {
		r.fail(v, "expected fields, found a single value", "write bastion: {address: HOST, user: NAME}")
		return nil
	}
	m := r.fields(v, slices.Concat([]string{"address"}, loginFields), "bastion")
	if m.malformed {
		return nil
	}
	b := &Bastion{SSH: r.login(m)}
	address, _ := r.endpoint(m.get("address"))
	if address.port != 0 && b.SSH.Port != 0 && address.port != b.SSH.Port {
		r.fail(m.get("port"), "differs from the port in address", "give the port once")
	}
	b.Address, b.SSH.Port = address.host, cmp.Or(b.SSH.Port, address.port)
	if !b.SSH.SudoPasswd.IsZero() {
		r.warn(m.get("sudoPasswd"), "has no effect, since nothing runs on a bastion", "remove it")
		b.SSH.SudoPasswd = Secret{}
	}
	return b
}

func (r *reader) keyPath(v value) string {
	if v.given() && pastedKey.MatchString(v.node.Value) {
		r.fail(v, "holds a key instead of its path", "save the key in a file and give that file's path")
		return ""
	}
	return r.text(v)
}

// secret reads text, {fromEnv: NAME} or {fromFile: PATH}. It refuses the forms
// in which YAML would quietly drop or add part of a password.
func (r *reader) secret(v value) Secret {
	r.survey.at(v).secret = true
	switch {
	case v.node == nil:
		return Secret{}
	case v.node.Kind == yaml.MappingNode:
		return r.secretSource(v)
	case v.node.Anchor != "" && !r.aliased[v.node]:
		r.fail(v, "starts with &, which YAML reads as an anchor", "put the value in 'single quotes'")
		return Secret{}
	case !v.given() && oneWordComment.MatchString(v.comment):
		r.warn(v, "is empty, since YAML reads what follows # as a comment", "put a password that starts with # in 'single quotes'")
	}
	text := r.scalar(v)
	if characters := []rune(text); text != "" && v.node.Style == 0 {
		if name, _ := lookalike(string(characters[0]) + string(characters[len(characters)-1])); name != "" {
			r.fail(v, "starts or ends with "+name, "retype it, or put the value in straight 'single quotes' if it is meant")
			return Secret{}
		}
	}
	return Secret{Text: text}
}

func (r *reader) secretSource(v value) Secret {
	// Read aside, since the usual messages would name keys, and these may be
	// a password between braces.
	aside := reader{}
	m := aside.mapping(v)
	s := Secret{FromEnv: aside.text(m.get("fromEnv")), FromFile: aside.text(m.get("fromFile"))}
	if len(aside.mistakes)+len(aside.warnings) > 0 || len(m.entries) != 1 || s.IsZero() {
		r.fail(v, "is not a secret", "write 'text in single quotes', or exactly one of {fromEnv: NAME} and {fromFile: PATH}")
		return Secret{}
	}
	if s.FromEnv != "" && !variableName.MatchString(s.FromEnv) {
		r.fail(m.get("fromEnv"), "is not the name of an environment variable", "write the name alone, without $")
		return Secret{}
	}
	return s
}

// overlay returns s with every field that over gives replaced.
func (s SSH) overlay(over SSH) SSH {
	return SSH{
		User:       cmp.Or(over.User, s.User),
		Port:       cmp.Or(over.Port, s.Port),
		Passwd:     cmp.Or(over.Passwd, s.Passwd),
		PKPasswd:   cmp.Or(over.PKPasswd, s.PKPasswd),
		SudoPasswd: cmp.Or(over.SudoPasswd, s.SudoPasswd),
		PK:         cmp.Or(over.PK, s.PK),
		Cert:       cmp.Or(over.Cert, s.Cert),
		Agent:      cmp.Or(over.Agent, s.Agent),
		Bastion:    cmp.Or(over.Bastion, s.Bastion),
	}
}
