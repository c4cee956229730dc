package clusterfile

import (
	"regexp"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// lookalike names the first character that word processors, web pages and
// input methods put in place of ASCII. It is empty if s has none.
func lookalike(s string) (name, remedy string) {
	for _, c := range s {
		switch c {
		case '‘', '’', '“', '”', '„':
			return "a curly quote", "retype it as a straight quote"
		case '\u00a0', '\u2007', '\u202f':
			return "a non-breaking space", "retype it as an ordinary space"
		case '\u3000':
			return "a full-width space", "retype it as an ordinary space"
		case '\u200b', '\u200e', '\u200f', '\u2060', '\ufeff':
			return "an invisible character", "retype the line"
		case '\u2011', '–', '—', '−':
			return "a typographic dash", "retype it as -"
		}
		if '！' <= c && c <= '～' {
			return "a full-width character", "retype it in ASCII"
		}
	}
	return "", ""
}

var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_./-]{0,316}$`)

// showable reports whether a key, kind or apiVersion may be repeated in a
// message: it is one word, and no alias can have shared it with a password.
func showable(n *yaml.Node) bool { return n.Anchor == "" && plainName.MatchString(n.Value) }

func nameOf(n *yaml.Node) string {
	if showable(n) {
		return n.Value
	}
	return "(not shown)"
}

// closest returns the candidate that word most likely misspells, or "".
func closest(word string, candidates []string) string {
	best, bestDistance := "", 3
	word = strings.ToLower(word)
	for _, candidate := range candidates {
		if len(word) > len(candidate)+2 {
			continue
		}
		if d := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); d < bestDistance && 2*d <= len(candidate) {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// otherNames maps what other tools and dialects call a field, in lower case, to ours.
var otherNames = map[string]string{
	"password": "passwd", "sudopassword": "sudoPasswd", "passphrase": "pkPasswd", "pkpassword": "pkPasswd",
	"username": "user", "key": "pk", "privatekey": "pk", "identityfile": "pk",
	"workers": "nodes", "controlplane": "masters", "ips": "ipList", "hosts": "ipList", "ip": "address",
	"servicecidr": "svcCIDR", "servicesubnet": "svcCIDR", "podsubnet": "podCIDR", "hostname": "nodeName",
	"cniname": "plugin", "withoutcni": "plugin", "interface": "nodeCIDR",
}
