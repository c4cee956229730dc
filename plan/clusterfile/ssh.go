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
	m := r.fields(v, slices.Concat(loginFields, []string{"bastion"})...)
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
		r.warn(
			m.get("pk"),
			"xxx is the placeholder from sealer's examples and is treated as unset",
			"give the path of a private key, or remove pk",
		)
		s.PK = ""
	}
	if s.PK == "" && s.PKPasswd.Text == placeholder {
		s.PKPasswd = Secret{}
	}
	if r.flag(m.get("encrypted"), false) && s.Passwd.Text != "" {
		var readable bool
		s.Passwd.Text, readable = decryptPassword(s.Passwd.Text)
		if !readable {
			r.fail(m.get("passwd"), "is not a password that sealer encrypted", "remove encrypted, and give the real password")
		}
	}
	return s
}

func (r *reader) bastion(v value) *Bastion {
	if v.empty() {
		return nil
	}
	if v.node.Kind != yaml.MappingNode {
		r.fail(v, "expected fields, found "+v.shape(), "write bastion: {address: HOST, user: NAME}")
		return nil
	}
	m := r.mapping(v)
	r.only(m, slices.Concat([]string{"address"}, loginFields), "bastion")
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
