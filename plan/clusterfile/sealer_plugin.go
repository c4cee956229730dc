package clusterfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

var pluginTypes = []string{"SHELL", "HOSTNAME", "LABEL", "TAINT", "CLUSTERCHECK", "ETCD"}

// ParseScripts reads a file among an image's plugins.
func ParseScripts(filename string, data []byte) (_ []plan.Script, warnings []Problem, _ error) {
	r := newReader(filename)
	r.strict = true
	s := &sealerSpec{draft: r.draftOf(mapping{})}
	documents, _ := r.documents(data)
	for _, document := range documents {
		fields := r.otherDocument(document)
		spec := fields.sub("spec")
		if r.pluginType(fields, spec) == "SHELL" {
			s.shellPlugin(fields, spec)
		} else {
			spec.leaveOutRest("an image's own plugin must be of the type SHELL", "put the document in the Clusterfile")
		}
	}
	r.closeSections()
	return s.scripts, inLineOrder(r.warnings), r.err()
}

func (r *reader) pluginType(document, spec *section) string {
	at := spec.take("type")
	// At first a plugin's name was its type.
	if !at.given() {
		at = r.mapping(document.take("metadata")).get("name")
	}
	return strings.ToUpper(r.text(at))
}

// plugin turns those that only describe Nodes into overrides, which hold at every action.
func (s *sealerSpec) plugin(document *section) {
	r, spec := s.r, document.sub("spec")
	kind, data := r.pluginType(document, spec), spec.take("data")
	spec.take("action")
	if kind != "SHELL" && kind != "ETCD" {
		spec.leaveOut("this type of plugin does not use it", "remove it", "on", "scope")
	}
	switch kind {
	case "HOSTNAME":
		s.eachHostLine(data, "IP NAME", func(at value, address, name string) {
			// The kubelet does so with a host's name.
			s.overrides.of(address, at).set("nodeName", at, strings.ToLower(name))
		})
	case "LABEL":
		s.eachHostLine(data, "IP key=value,key=value", func(at value, address, pairs string) {
			for _, label := range commaList(pairs) {
				key, text, _ := strings.Cut(label, "=")
				s.overrides.of(address, at).in("labels").set(key, at, text)
			}
		})
	case "TAINT":
		s.eachHostLine(data, "IP key=value:Effect", func(at value, address, taints string) {
			for _, taint := range commaList(taints) {
				if !s.removesTaint(at, taint) {
					s.overrides.of(address, at).add("taints", at, taint)
				}
			}
		})
	case "CLUSTERCHECK":
		s.launch.Check = true
	case "SHELL":
		s.shellPlugin(document, spec)
	case "ETCD":
		at := spec.take("action")
		actions := s.actions(at)
		r.check(
			at,
			len(lists.Without(actions, snapshotActions...)) == 0,
			"write one of "+strings.Join(snapshotActions, ", "),
		)
		s.snapshots = append(
			s.snapshots,
			Snapshot{Actions: actions, Path: r.required(spec.take("on"), "give the path at which to save the backup")},
		)
	default:
		r.fail(
			spec.take("type"),
			"is not a type of plugin",
			"write "+cmp.Or(closest(kind, pluginTypes), "one of "+strings.Join(pluginTypes, ", ")),
		)
	}
}

// snapshotActions are those at which there is an etcd.
var snapshotActions = []string{"PreGuest", "PostInstall", "PreJoin", "PostJoin", "PreClean"}

var neverComes = map[string]string{"PreInstall": "as it never did in sealer", "rollback": "as downgrades are refused"}

func (s *sealerSpec) actions(at value) (actions []string) {
	for _, word := range splitBars(s.r.required(at, "say when the plugin runs, such as PostInstall")) {
		switch action := s.r.choice(at, word, append(plan.Actions(), "PreInstall", "rollback")...); {
		case neverComes[action] != "":
			s.r.warn(at, action+" never comes, "+neverComes[action], "choose another action")
		case action != "":
			actions = append(actions, action)
		}
	}
	return actions
}

func (s *sealerSpec) shellPlugin(document, spec *section) {
	r, data, on, scope := s.r, spec.take("data"), spec.take("on"), spec.take("scope")
	script := plan.Script{Actions: s.actions(spec.take("action")), Text: r.scalar(data), Hosts: s.selector(on)}
	r.check(data, data.given(), "give the script")
	script.Hosts.Roles = append(script.Hosts.Roles, splitBars(strings.ToLower(r.text(scope)))...)
	// Only the later dialect's actions are in lower case.
	script.Actions = slices.DeleteFunc(script.Actions, func(action string) bool {
		nowhere := action == strings.ToLower(action) && !plan.ForFirstMaster(action) && !scope.given() && !on.given()
		if nowhere {
			r.warn(scope, "is empty, so "+action+" runs on no host, as in sealer", "write scope: master|node")
		}
		return nowhere
	})
	base := cmp.Or(r.mapping(document.take("metadata")).text("name"), "SHELL")
	script.Name = base
	for n := max(s.scriptNames[base], 1) + 1; s.scriptNames[script.Name] > 0; n++ {
		script.Name, s.scriptNames[base] = fmt.Sprint(base, "-", n), n-1
	}
	if len(script.Actions) > 0 {
		s.scripts, s.scriptsAt = append(s.scripts, script), append(s.scriptsAt, data)
		put(&s.scriptNames, script.Name, 1)
	}
}

// selector reads roles, addresses and ranges, or else a selector of labels.
func (s *sealerSpec) selector(on value) (hosts plan.Selector) {
	text := s.r.text(on)
	if strings.Contains(text, "=") {
		_, err := labels.Parse(text)
		s.r.check(on, err == nil, "write a selector of labels, such as disk=ssd")
		return plan.Selector{Labels: text}
	}
	roles := []string{string(plan.Master), string(plan.Worker), plan.FirstMaster}
	for _, word := range commaList(text) {
		if !strings.ContainsAny(word, ".:") {
			hosts.Roles = append(hosts.Roles, s.r.choice(on, word, roles...))
			continue
		}
		at := on
		at.node = &yaml.Node{Kind: yaml.ScalarNode, Value: word}
		if addresses, ok := s.r.span(at); ok && s.mayRepeat(at, addresses.size, 1) {
			for _, address := range addresses.endpoints() {
				hosts.Addresses = append(hosts.Addresses, address.host)
			}
		}
	}
	return hosts
}

// eachHostLine reads lines that start with an address, a range or several of them.
func (s *sealerSpec) eachHostLine(data value, form string, use func(at value, address, rest string)) {
	for i, line := range strings.Split(s.r.scalar(data), "\n") {
		at := value{node: &yaml.Node{Kind: yaml.ScalarNode}, path: data.path, line: data.line}
		if data.given() && data.node.Style&yaml.LiteralStyle != 0 {
			at.line = data.node.Line + 1 + i
		}
		s.r.pluginLines[at.line] = true
		words := strings.Fields(line)
		if comment := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "#") }); comment >= 0 {
			words = words[:comment]
		}
		for len(words) > 0 && s.r.check(at, len(words) > 1, "write each line as "+form) {
			end := len(words)
			if next := slices.IndexFunc(words[2:], addressList.MatchString); next >= 0 {
				end = 2 + next
				s.r.warn(at, "has several hosts on one line, and is read as a line for each", "write data: |, or YAML joins the lines")
			}
			s.hostLine(at, words[0], strings.Join(words[1:end], " "), use)
			words = words[end:]
		}
	}
}

var addressList = regexp.MustCompile(`^(\d+\.){3}\d[\d.,:-]*$`)

func (s *sealerSpec) hostLine(at value, hosts, rest string, use func(at value, address, rest string)) {
	values := 1 + len(commaList(rest))
	for _, at.node.Value = range commaList(hosts) {
		addresses, ok := s.r.span(at)
		if !ok || !s.mayRepeat(at, addresses.size, values) {
			continue
		}
		for _, address := range addresses.endpoints() {
			use(at, address.String(), rest)
		}
	}
}
