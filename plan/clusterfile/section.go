package clusterfile

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sealer-seed/sealer/plan/lists"
)

// section is a mapping of another tool's, of which nothing may vanish: a field that is never asked
// for is reported in the end. Names match whatever their case, dashes and underscores.
type section struct {
	mapping
	asked []string
	// unknown reports a field that was not asked for.
	unknown func(at value, meant string)
}

var separators = strings.NewReplacer("_", "", "-", "")

func fold(name string) string { return strings.ToLower(separators.Replace(name)) }

func (r *reader) section(v value) *section {
	strict := r.strict
	s := &section{mapping: r.mapping(v), unknown: func(at value, meant string) {
		const remedy = "check its spelling and indentation"
		switch {
		case meant != "":
			r.fail(at, "is not a known field", "did you mean "+meant+"?")
		case strict:
			r.fail(at, "is not a known field", remedy)
		default:
			// It may be a field of another version of that tool.
			r.warn(at, "is not a known field, and is left out", remedy)
		}
	}}
	r.sections = append(r.sections, s)
	return s
}

func (s *section) take(name string) value {
	s.asked = append(s.asked, name)
	v := value{path: s.child(name), line: s.line}
	for _, e := range s.entries {
		if fold(e.key) == fold(name) {
			if v.node != nil {
				s.r.repeat(v, e.value)
			}
			v = s.get(e.key)
		}
	}
	return v
}

// has reports whether one of these fields is given, and does not count as asking for it.
func (s *section) has(names ...string) bool {
	return slices.ContainsFunc(s.entries, func(e entry) bool {
		return e.given() && slices.ContainsFunc(names, func(name string) bool { return fold(name) == fold(e.key) })
	})
}

func (s *section) sub(name string) *section {
	inner := s.r.section(s.take(name))
	inner.unknown = s.unknown
	return inner
}

func (s *section) text(name string) string { return s.r.text(s.take(name)) }

func (s *section) items(name string) []value { return s.r.items(s.take(name)) }

// leaveOut warns of each of these fields that asks for something.
func (s *section) leaveOut(why, remedy string, names ...string) {
	for _, name := range names {
		if v := s.take(name); !v.blank() {
			s.r.warn(v, "is left out: "+why, remedy)
		}
	}
}

// leaveOutUnless warns of a field that asks for anything but the usual value.
func (s *section) leaveOutUnless(name, usual, why, remedy string) {
	if v := s.take(name); cmp.Or(s.r.text(v), usual) != usual {
		s.r.warn(v, "is left out: "+why, remedy)
	}
}

// leaveOutRest warns once of all the fields that have not been asked for.
func (s *section) leaveOutRest(why, remedy string) {
	var named []string
	for _, e := range s.rest() {
		if !e.blank() {
			named = append(named, fmt.Sprintf("%s (line %d)", e.name(), e.line))
		}
	}
	s.unknown = func(value, string) {}
	if len(named) > 0 {
		s.r.warn(s.value, fmt.Sprintf("these are left out, as %s: %s", why, strings.Join(named, ", ")), remedy)
	}
}

func (s *section) rest() []entry {
	asked := map[string]bool{}
	for _, name := range s.asked {
		asked[fold(name)] = true
	}
	return lists.Filter(s.entries, func(e entry) bool { return !asked[fold(e.key)] })
}

func (e entry) name() string {
	if e.hidden {
		return "a field whose name is not shown"
	}
	return e.key
}

// closeSections reports every field that nothing has asked for.
func (r *reader) closeSections() {
	for _, s := range r.sections {
		for _, e := range s.rest() {
			if meant := closest(e.key, s.asked); !e.empty() || e.hidden {
				s.unknown(e.value, meant)
			}
		}
	}
}

// blank is true of what other tools write for a field that is not set.
func (v value) blank() bool {
	return v.empty() || v.node.Value == "0" || strings.EqualFold(v.node.Value, "false") || v.isMappingOf(value.blank)
}

// items is list without the items that are empty, and takes a single value for a list of one.
func (r *reader) items(v value) []value {
	if v.is(yaml.ScalarNode) {
		return []value{v}
	}
	return slices.DeleteFunc(r.list(v), value.empty)
}

// setFlag passes a flag on to a component, and reports false if that cannot have it.
func (d *draft) setFlag(component, name string, from value, text string) bool {
	objection, remedy := objectToFlag(component, name, text)
	switch {
	case name == "node-cidr-mask-size-ipv6":
		objection, remedy = "follows from the IPv6 range in podCIDR here", "remove it"
	case strings.HasSuffix(name, "-endpoint") && component == "kubelet" && strings.Contains(text, "docker"):
		objection, remedy = "names Docker's socket, and pods run on containerd", "remove it"
	}
	if objection != "" {
		d.r.warn(from, "is left out, as it "+objection, remedy)
		return false
	}
	d.in("kubernetes", component, "extraArgs").set(name, from, text)
	return true
}

// setRange sets a field of spec.network as Kubernetes would read its ranges, but with IPv4 first.
func (d *draft) setRange(name string, from value, text string) {
	ranges := commaList(text)
	if len(ranges) == 2 && ipv6Like.MatchString(ranges[0]) && !ipv6Like.MatchString(ranges[1]) {
		slices.Reverse(ranges)
		d.r.warn(from, "gets its IPv4 range first, which is the primary family here", "give ipFamilies to Services that need IPv6")
	}
	for i, item := range ranges {
		if prefix, err := netip.ParsePrefix(item); err == nil && prefix != prefix.Masked() {
			ranges[i] = prefix.Masked().String()
			d.r.warn(from, "has host bits set, and is read as "+ranges[i], "write that")
		}
	}
	if len(ranges) > 0 {
		d.in("network").set(name, from, strings.Join(ranges, ","))
	}
}
