package ssh

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// triesPerConnection stays below sshd's default MaxAuthTries of 6.
const triesPerConnection = 5

var (
	errNoCredentialLeft = errors.New("no credential left")
	errConnectionSpent  = errors.New("the remaining credentials need a new connection")
)

// login offers each credential once, over as many connections as that takes.
type login struct {
	user    string
	untried []credential
	tried   []string
	// allowed is the methods that the host last said it takes.
	allowed      []string
	sentPassword bool
}

// next picks the credential to offer on a connection that has already seen tries of them.
func (l *login) next(state *ssh.ClientAuthContext, tries int) (ssh.AuthMethod, error) {
	l.allowed = state.AllowedMethods
	for i, c := range l.untried {
		method := c.method(l.allowed)
		if method == nil {
			continue
		}
		if tries >= triesPerConnection && len(state.PartialSuccessMethods) == 0 {
			return nil, errConnectionSpent
		}
		l.untried = slices.Delete(slices.Clone(l.untried), i, i+1)
		l.tried = append(l.tried, c.name)
		l.sentPassword = l.sentPassword || c.signer == nil
		return method, nil
	}
	return nil, errNoCredentialLeft
}

// method is nil when the host takes nothing of the kind. A password goes by one method only, as
// each failure counts towards locking the account.
func (c credential) method(allowed []string) ssh.AuthMethod {
	switch {
	case c.signer != nil && slices.Contains(allowed, "publickey"):
		return ssh.PublicKeys(c.signer)
	case c.signer == nil && slices.Contains(allowed, "password"):
		return ssh.Password(c.password)
	case c.signer == nil && slices.Contains(allowed, "keyboard-interactive"):
		return ssh.KeyboardInteractive(answerOnce(c.password))
	}
	return nil
}

// answerOnce gives the password to the first hidden question, and nothing to any other.
func answerOnce(password string) ssh.KeyboardInteractiveChallenge {
	return func(_, _ string, questions []string, echoed []bool) ([]string, error) {
		answers := make([]string, len(questions))
		if i := slices.Index(echoed, false); i >= 0 {
			answers[i], password = password, ""
		}
		return answers, nil
	}
}

func (l *login) refused() error {
	facts := []string{"the host takes " + strings.Join(l.allowed, ", ")}
	if len(l.tried) > 0 {
		facts = slices.Insert(facts, 0, "tried "+strings.Join(l.tried, ", "))
	}
	for _, c := range l.untried {
		facts = append(facts, "could not offer "+c.name)
	}
	return fmt.Errorf(
		"SSH login as %s was refused (%s); check user, passwd and pk under ssh in the Clusterfile, and that the host lets %s log in that way",
		l.user,
		strings.Join(facts, "; "),
		l.user,
	)
}
