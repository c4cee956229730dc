package clusterfile

import (
	"regexp"
	"slices"
	"strings"
)

// sealer lets a variable's name hold dots and dashes, for templates.
var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)

// variables reads a list of NAME=value. A value is text, whatever it holds.
func (r *reader) variables(v value) (env map[string]string) {
	places := map[string]value{}
	for _, item := range r.items(v) {
		name, text, assigns := strings.Cut(r.scalar(item), "=")
		name = strings.TrimSpace(name)
		if !r.check(item, assigns && envName.MatchString(name) && !strings.Contains(text, "\x00"), "write NAME=value") {
			continue
		}
		if earlier, repeated := places[name]; repeated {
			r.warnOfRepeat(earlier, item.line)
		}
		if slices.Contains([]string{"IPvsVIPv4", "IPvsVIPv6", "UseIPasNodeName"}, name) {
			r.warn(item, "reaches only templates and scripts: there is no VIP, and hostOverrides names Nodes", "remove it unless they read it")
		}
		places[name] = item
		put(&env, name, text)
	}
	return env
}
