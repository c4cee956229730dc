package clusterfile

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

// RenderWithLogins is Render with the logins of like, so that the result can be applied as it is. A password that like
// spells out is to come from SSH_PASSWORD_1, and so on. logins has each host's by its name, and lacks those that like does not list.
func RenderWithLogins(s plan.Spec, like *File, logins map[string]SSH) ([]byte, error) {
	var passwords spelledOut
	spec := renderSpec(s, like)
	spec["ssh"] = passwords.render(like.SSH)
	for _, override := range spec["hostOverrides"].([]object) {
		if login, listed := logins[override["address"].(string)]; listed && !reflect.DeepEqual(login, like.SSH) {
			override["ssh"] = passwords.render(login)
		}
	}
	return Write(s.Name, spec, otherDocuments(s)...)
}

// spelledOut numbers the passwords that a file holds as text.
type spelledOut []string

func (p *spelledOut) render(login SSH) object {
	fields := object{"user": login.User, "pk": login.PK, "cert": login.Cert, "agent": login.Agent}
	fields["passwd"], fields["pkPasswd"] = p.source(login.Passwd), p.source(login.PKPasswd)
	fields["sudoPasswd"] = p.source(login.SudoPasswd)
	if login.Port != 0 {
		fields["port"] = login.Port
	}
	if login.Bastion != nil {
		bastion := p.render(login.Bastion.SSH)
		bastion["address"], fields["bastion"] = login.Bastion.Address, bastion
	}
	return fields
}

func (p *spelledOut) source(s Secret) object {
	if s.Text == "" {
		return object{"fromEnv": s.FromEnv, "fromFile": s.FromFile}
	}
	if !slices.Contains(*p, s.Text) {
		*p = append(*p, s.Text)
	}
	return object{"fromEnv": fmt.Sprint("SSH_PASSWORD_", slices.Index(*p, s.Text)+1)}
}
