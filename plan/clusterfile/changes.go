package clusterfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/plainjson"
)

// FieldChange is one field that differs between two specs. It holds no secret.
type FieldChange struct {
	// Path is the field's place below spec. A list's item is named by its name, path, host or address, as in pools[gpu].count.
	Path string `json:"path"`
	// Old and New are nil where the field is unset. With Hidden, one that is set reads "(hidden)".
	Old    json.RawMessage `json:"old"`
	New    json.RawMessage `json:"new"`
	Hidden bool            `json:"hidden,omitempty"`
}

const hiddenText = "(hidden)"

// String is a line of a plan.
func (c FieldChange) String() string {
	show := func(value json.RawMessage) string {
		if value != nil && c.Hidden {
			return hiddenText
		}
		return cmp.Or(string(value), "unset")
	}
	return fmt.Sprintf("%s: %s -> %s", c.Path, show(c.Old), show(c.New))
}

// Changes compares the settings of two specs, and those of the hosts that stay in both. It needs no word of a new field:
// one that Shareable keeps is shown as Render writes it, and any other is named, with its values hidden.
func Changes(before, after plan.Spec) (changes []FieldChange) {
	before.Hosts, after.Hosts = editedHosts(before, after)
	if before.Same(after) {
		return nil
	}
	was, is := fieldsOf(before), fieldsOf(after)
	for _, path := range slices.Sorted(maps.Keys(values.Merged(was, is))) {
		old, next := was[path], is[path]
		if old.value == next.value {
			continue
		}
		hidden := old.secret || next.secret
		changes = append(changes, FieldChange{Path: path, Old: old.shown(hidden), New: next.shown(hidden), Hidden: hidden})
	}
	return changes
}

// editedHosts pairs the members whose entries differ. Who comes, goes or moves is told for each host, and not here.
func editedHosts(before, after plan.Spec) (was, is []plan.Host) {
	members := before.HostsByID()
	for _, h := range after.Hosts {
		old, member := members[h.ID]
		if !member || old.Leaves() || h.Leaves() || values.SameJSON(old, h) {
			continue
		}
		old.Address, old.Facts = h.Address, h.Facts
		was, is = append(was, old), append(is, h)
	}
	return was, is
}

// field has a value in JSON, which is empty if it is unset.
type field struct {
	value  string
	secret bool
}

var (
	urlLogin = regexp.MustCompile(`://(\\.|[^/\s"\\])+@`)
	urlQuery = regexp.MustCompile(`(://[^\s"?]*\?)(\\.|[^\s"\\])+`)
	// secretByName finds the flags, labels and the like that are named as secrets are.
	secretByName = regexp.MustCompile(`(?i)(password|passwd|token|secret|(secret|access|api)[-_]?key|credentials?)$|staticPodURL`)
	// harmless finds what a report for strangers leaves out, and the cluster's own operators may see.
	// Each part is anchored, since a path also holds users' names for variables and files.
	harmless = regexp.MustCompile(`^(kubernetes|(pools|hostOverrides)\[[^]]*\])\.kubelet\.config\.|^KubeProxyConfiguration\.|` +
		`\]\.(name|path|username|caFile|valuesFiles|actions|fromFile|source)$|^backup\.s3\.caFile$|^(hostOverrides\[[^]]*\]\.)?envFrom\.`)
	// placeholders are the sources that Render makes up for what it does not show.
	placeholders = regexp.MustCompile(`\.from(Env|File)$`)
)

func (f field) shown(hidden bool) json.RawMessage {
	switch {
	case f.value == "":
		return nil
	case hidden:
		return values.Encode(hiddenText)
	}
	text := urlLogin.ReplaceAllString(f.value, "://"+plan.HiddenValue+"@")
	return json.RawMessage(urlQuery.ReplaceAllString(text, "${1}"+plan.HiddenValue))
}

// writtenAs gives the Clusterfile's names for the stored ones, where a field that Shareable withholds has another.
var writtenAs = [][2]string{
	{"kubernetes.kubeadm.kubelet", "kubernetes.kubelet.config"}, {"kubernetes.kubeadm.cluster", "ClusterConfiguration"},
	{"kubernetes.kubeadm.proxy", "KubeProxyConfiguration"}, {"scripts", "Plugin"}, {"configs", "Config"}, {"launch.args", "cmd_args"},
	{"launch", "Application"},
}

func fieldsOf(s plan.Spec) map[string]field {
	fields, shared := map[string]field{}, Shareable(s)
	add := func(path, value string, withheld bool) {
		isText := strings.Contains(value, `"`)
		fields[path] = field{value, isText && (secretByName.MatchString(path) || (withheld && !harmless.MatchString(path)))}
	}
	for path, value := range leavesOf(asWritten(shared)) {
		if !placeholders.MatchString(path) {
			add(path, value, false)
		}
	}
	kept := leavesOf(asStored(shared))
	for path, value := range leavesOf(asStored(s)) {
		// Render hides the password in a proxy's URL, whose change must still be told.
		if kept[path] == value && (fields[path].value == "" || !urlLogin.MatchString(value)) {
			continue
		}
		withheld := kept[path] != value
		for _, names := range writtenAs {
			if rest, found := strings.CutPrefix(path, names[0]); found {
				path = names[1] + rest
			}
		}
		add(path, value, withheld)
	}
	return fields
}

// asWritten has the fields of every provider, and lists no hosts but in hostOverrides.
func asWritten(s plan.Spec) object {
	listed := object{}
	renderHosts(listed, s, &File{Provider: BareMetal})
	s.Hosts = nil
	spec := renderSpec(s, &File{Provider: AliCloud, Nodes: Pool{Shape: s.Cloud.Workers}})
	spec["hostOverrides"] = listed["hostOverrides"]
	return spec
}

// asStored leaves out what the seed makes of the Clusterfile, and what commands ask for.
func asStored(s plan.Spec) any {
	s.Rendered, s.Trust.Signature = plan.Rendered{}, plan.Signature{}
	return struct {
		plan.Settings
		Hosts []plan.Host `json:"hostOverrides"`
	}{s.Settings, s.Hosts}
}

// leaves has, by path, the JSON of each value that is neither a mapping nor a list of mappings.
type leaves map[string]string

func leavesOf(document any) leaves {
	found := leaves{}
	text, _ := plainjson.Marshal(document) // a spec always encodes
	found.add("", "", text)
	return found
}

// add takes the key of the mapping that holds the value, too.
func (l leaves) add(path, parent string, value json.RawMessage) {
	var fields plan.Fields
	var items []plan.Fields
	switch text := string(value); {
	case json.Unmarshal(value, &fields) == nil:
		key := path[strings.LastIndex(path, ".")+1:]
		for name, inner := range fields {
			l.add(strings.TrimPrefix(path+"."+name, "."), key, inner)
		}
	case json.Unmarshal(value, &items) == nil:
		seen := map[string]int{}
		for i, item := range items {
			name := cmp.Or(itemName(item), fmt.Sprint(i))
			seen[name]++
			if seen[name] > 1 {
				name += fmt.Sprint("#", seen[name])
			}
			text, _ := plainjson.Marshal(item) // it came from JSON
			l.add(path+"["+name+"]", "", text)
		}
	case text != `""` || keepsEmptyValues(parent):
		l[path] = text
	}
}

func itemName(item plan.Fields) (name string) {
	for _, key := range []string{"name", "path", "host", "address", "ip"} {
		if json.Unmarshal(item[key], &name) == nil && name != "" && !urlLogin.MatchString(name) {
			return name
		}
	}
	return ""
}
