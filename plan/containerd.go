package plan

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// RuntimeLabel starts the label of the Nodes that have a runtime. Like PoolLabel, no kubelet may set it.
const RuntimeLabel = "runtime.node-restriction.kubernetes.io/"

// Containerd is what a pool adds to the installer's configuration of containerd.
type Containerd struct {
	Runtimes []Runtime `json:"runtimes,omitempty"`
	// Config is TOML.
	Config string `json:"config,omitempty"`
}

// Runtime is a handler of containerd's. Binary takes runc's arguments, or is a shim.
type Runtime struct {
	Name   string `json:"name"`
	Binary string `json:"binary"`
}

// RuntimeClass is a runtime of one or more pools, with the taints that all of them have.
type RuntimeClass struct {
	Name      string
	Tolerates []Taint
}

// RuntimeClasses lists one for each name of a runtime.
func (s Settings) RuntimeClasses() (classes []RuntimeClass) {
	common := map[string][]Taint{}
	for _, pool := range s.Pools {
		for _, runtime := range pool.Containerd.Runtimes {
			taints, seen := common[runtime.Name]
			if !seen {
				taints = slices.Clone(pool.Taints)
			}
			common[runtime.Name] = slices.DeleteFunc(taints, func(t Taint) bool { return !slices.Contains(pool.Taints, t) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(common)) {
		classes = append(classes, RuntimeClass{name, common[name]})
	}
	return classes
}

// IsZero reports whether nothing is added.
func (c Containerd) IsZero() bool { return len(c.Runtimes) == 0 && c.Config == "" }

type table = map[string]any

// Version 2 of the configuration has one CRI plugin. Later ones move most of it to the other two.
const (
	criPlugin     = "io.containerd.grpc.v1.cri"
	runtimePlugin = "io.containerd.cri.v1.runtime"
	imagesPlugin  = "io.containerd.cri.v1.images"
)

// ownKeys are those on which the agents depend, with a space between the parts of each. Registries' logins are among them,
// since `get` prints Config and containerd logs it, and of all that it holds only the headers are known to be secrets.
var ownKeys = []string{
	"root", "state", "imports", "required_plugins", "grpc address",
	"plugins io.containerd.server.v1.grpc address",
	"plugins " + criPlugin + " sandbox_image",
	"plugins " + criPlugin + " systemd_cgroup",
	"plugins " + criPlugin + " cni bin_dir",
	"plugins " + criPlugin + " cni bin_dirs",
	"plugins " + criPlugin + " cni conf_dir",
	"plugins " + criPlugin + " registry auths",
	"plugins " + criPlugin + " registry config_path",
	"plugins " + criPlugin + " registry configs",
	"plugins " + criPlugin + " registry mirrors",
	"plugins " + criPlugin + " containerd snapshotter",
	"plugins " + criPlugin + " containerd runtimes runc runtime_type",
	"plugins " + criPlugin + " containerd runtimes runc options SystemdCgroup",
	"plugins " + imagesPlugin + " snapshotter",
	"plugins " + imagesPlugin + " pinned_images sandbox",
}

// MergeInto adds the runtimes, and then Config, to a configuration of version 2. It merges key by key, which containerd's
// own imports do not before 2.0. Its error quotes no value.
func (c Containerd) MergeInto(config table) error {
	if c.IsZero() {
		return nil
	}
	given, err := inVersion2(c.Config)
	if err != nil {
		return err
	}
	for _, key := range ownKeys {
		if sets(given, strings.Fields(key)) {
			return fmt.Errorf("sets %s, which the installer decides", strings.ReplaceAll(key, " ", "."))
		}
	}
	for _, runtime := range c.Runtimes {
		mergeTables(config, nested(runtime.table(), "plugins", criPlugin, "containerd", "runtimes", runtime.Name))
	}
	mergeTables(config, given)
	// Otherwise containerd runs on without a CRI plugin that refuses these settings, and they are not rolled back.
	config["required_plugins"] = []string{criPlugin}
	return nil
}

func (r Runtime) table() table {
	shim, isShim := strings.CutPrefix(path.Base(r.Binary), "containerd-shim-")
	if i := strings.LastIndex(shim, "-"); isShim && i > 0 {
		return table{"runtime_type": "io.containerd." + shim[:i] + "." + shim[i+1:], "runtime_path": r.Binary}
	}
	return table{"runtime_type": "io.containerd.runc.v2", "options": table{"BinaryName": r.Binary, "SystemdCgroup": true}}
}

// inVersion2 also takes the tables of versions 3 and 4. containerd 2 reads those in a file of version 2, but where both
// forms have a table it takes only one. So what overlaps the installer's own is moved to the old form, which every release reads.
func inVersion2(text string) (table, error) {
	config := table{}
	err := toml.Unmarshal([]byte(text), &config)
	if syntax, located := errors.AsType[*toml.DecodeError](err); located {
		line, _ := syntax.Position()
		return nil, fmt.Errorf("is not valid TOML in its line %d", line)
	}
	if err != nil {
		return nil, errors.New("is not valid TOML, as it repeats a key or a table")
	}
	if version, given := config["version"]; given && !slices.Contains([]any{int64(2), int64(3), int64(4)}, version) {
		return nil, errors.New("has a version other than 2, 3 or 4")
	}
	delete(config, "version")
	plugins, _ := config["plugins"].(table)
	for name := range plugins {
		if strings.Count(name, ".") < 3 {
			return nil, fmt.Errorf("names a plugin in short, where containerd wants a quoted name such as %q", criPlugin)
		}
	}
	if runtime, given := plugins[runtimePlugin].(table); given {
		mergeTables(plugins, table{criPlugin: runtime})
		delete(plugins, runtimePlugin)
	}
	if images, _ := plugins[imagesPlugin].(table); images["registry"] != nil {
		mergeTables(plugins, nested(images["registry"], criPlugin, "registry"))
		delete(images, "registry")
		if len(images) == 0 {
			delete(plugins, imagesPlugin)
		}
	}
	return config, nil
}

// sets reports whether a configuration has a value at a key, or one that is no table on the way there.
func sets(config table, key []string) bool {
	value, given := config[key[0]]
	if inner, isTable := value.(table); isTable && len(key) > 1 {
		return sets(inner, key[1:])
	}
	return given
}

func nested(value any, key ...string) table {
	if len(key) > 1 {
		value = nested(value, key[1:]...)
	}
	return table{key[0]: value}
}

func mergeTables(into, from table) {
	for key, value := range from {
		under, wasTable := into[key].(table)
		over, isTable := value.(table)
		if wasTable && isTable {
			mergeTables(under, over)
		} else {
			into[key] = value
		}
	}
}
