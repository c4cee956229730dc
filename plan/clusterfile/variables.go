package clusterfile

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sealer-seed/sealer/plan"
)

// sealer lets a variable's name hold dots and dashes, for templates.
var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)

// settingNames are the variables that stand for a field of the spec.
var settingNames = []string{"SvcCIDR", "PodCIDR", "CertSANs"}

// variables reads a list of NAME=value, where no secret can be given.
func (r *reader) variables(v value) map[string]string {
	env, sources := r.variablesAndSecrets(v)
	if len(sources) > 0 {
		r.fail(v, "takes only NAME=value", "give a variable with fromEnv or fromFile in spec.env")
	}
	return env
}

// variablesAndSecrets reads a list of NAME=value and {name, fromEnv}. A value is text, whatever it holds.
func (r *reader) variablesAndSecrets(v value) (env map[string]string, sources plan.EnvSources) {
	places := map[string]value{}
	for _, item := range r.items(v) {
		name, text, source := r.variable(item)
		if name == "" {
			continue
		}
		if earlier, repeated := places[name]; repeated {
			r.warnOfRepeat(earlier, item.line)
		}
		if slices.Contains([]string{"IPvsVIPv4", "IPvsVIPv6", "UseIPasNodeName"}, name) {
			r.warn(item, "reaches only templates and scripts: there is no VIP, and hostOverrides names Nodes", "remove it unless they read it")
		}
		places[name] = item
		delete(env, name)
		delete(sources, name)
		if source == (plan.EnvSource{}) {
			put(&env, name, text)
		} else {
			put(&sources, name, source)
		}
	}
	return env, sources
}

// variable gives no name for an item that it refuses.
func (r *reader) variable(item value) (name, text string, source plan.EnvSource) {
	const remedy = "write NAME=value, or for a secret {name: NAME, fromEnv: VARIABLE}"
	if !item.is(yaml.MappingNode) {
		name, text, assigns := strings.Cut(r.scalar(item), "=")
		name = strings.TrimSpace(name)
		if !r.check(item, assigns && envName.MatchString(name) && !strings.Contains(text, "\x00"), remedy) {
			return "", "", source
		}
		return name, text, source
	}
	r.usage.at(item).fields = []string{"name", "fromEnv", "fromFile"}
	// Read aside, since the usual messages would name keys, and NAME=a: b is a mapping whose key holds a value.
	aside := reader{usage: r.usage}
	m := aside.mapping(item)
	name, source = m.text("name"), plan.EnvSource{FromEnv: m.text("fromEnv"), FromFile: m.text("fromFile")}
	switch {
	case len(aside.mistakes)+len(aside.warnings) > 0 || len(m.entries) != 2 || !envName.MatchString(name) || source == (plan.EnvSource{}):
		r.fail(item, "is not valid", remedy+"; put a value that holds a colon in 'single quotes'")
	case source.FromEnv != "" && !variableName.MatchString(source.FromEnv):
		r.fail(m.get("fromEnv"), "is not the name of an environment variable", "write the name alone, without $")
	case slices.Contains(settingNames, name):
		r.fail(item, "is a setting, which cannot be a secret", "write "+name+"=value")
	default:
		return name, "", source
	}
	return "", "", plan.EnvSource{}
}

// renderVariables gives, for each secret, where it comes from and not its value.
func renderVariables(env map[string]string, sources plan.EnvSources) (list []any) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if _, secret := sources[name]; !secret {
			list = append(list, name+"="+env[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		list = append(list, struct {
			Name string `json:"name"`
			plan.EnvSource
		}{name, sources[name]})
	}
	return list
}
