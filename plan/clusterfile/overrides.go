package clusterfile

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/sealer-seed/sealer/plan"
)

const (
	keyRemedy   = "write a key such as disk or example.com/disk: at most 63 letters, digits and . _ - after the optional prefix"
	valueRemedy = "use at most 63 letters, digits and . _ - with a letter or digit at each end"
)

var taintEffects = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}

func (r *reader) applyOverrides(hosts *hostList, v value) {
	byHost := hosts.byAddress()
	for m := range r.listOf(v, "address", "internalAddress", "nodeName", "ssh", "labels", "taints", "kubelet", "env") {
		over := Host{
			SSH:             r.ssh(m.get("ssh")),
			InternalAddress: r.internalAddress(m.get("internalAddress")),
			NodeName:        r.nodeName(m.get("nodeName")),
			Labels:          r.labels(m.get("labels")),
			Taints:          r.taints(m.get("taints")),
			Kubelet:         r.kubelet(m.get("kubelet")),
		}
		over.Env, over.EnvFrom = r.variablesAndSecrets(m.get("env"))
		for _, name := range []string{"ssh", "internalAddress"} {
			if field := m.get(name); hosts.made && !field.empty() {
				r.fail(field, "applies only to provider BAREMETAL", "remove it, since the provider decides that for its hosts")
			}
		}
		address, ok := r.endpoint(m.get("address"))
		if !ok {
			continue
		}
		if target := r.overridden(hosts, m.get("address"), matching(byHost[foldHost(address.host)], address.port)); target != nil {
			over.Address, over.Role, over.Pool, over.SSH = target.Address, target.Role, target.Pool, target.SSH.overlay(over.SSH)
			target.Host, target.override = over, m
		}
	}
	// An override's port can turn two hosts into one.
	r.dropRepeats(hosts)
}

// matching picks, among the hosts at one address, those that an override's port can mean.
func matching(candidates []*member, port int) []*member {
	if i := slices.IndexFunc(candidates, func(m *member) bool { return m.listedPort == port }); i >= 0 {
		return candidates[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(m *member) bool { return port != 0 && m.login().port != port })
}

func (r *reader) overridden(hosts *hostList, at value, matches []*member) *member {
	if len(matches) == 0 && hosts.partial {
		return nil
	}
	switch {
	case len(matches) == 0 && r.pluginLines[at.line]:
		r.warn(at, "names an address that is no host's, and is passed over as in sealer", "correct it, or remove it")
	case len(matches) == 0 && hosts.made:
		r.fail(at, "matches no host", "write <cluster>-master-<n>, <cluster>-node-<n> or <cluster>-<pool>-node-<n>, with n up to the count")
	case len(matches) == 0:
		r.fail(at, "matches no host", "write an address that masters.ipList or nodes.ipList holds")
	case len(matches) > 1:
		r.fail(at, "matches several hosts, on different ports", "write address:port as ipList does")
	case matches[0].override.given():
		r.fail(at, fmt.Sprintf("the host already has an override at line %d", matches[0].override.line), "merge the two")
	default:
		return matches[0]
	}
	return nil
}

func (r *reader) nodeName(v value) string {
	name := r.text(v)
	// The name is also the value of the label kubernetes.io/hostname.
	if name != "" && (len(name) > content.LabelValueMaxLength || len(content.IsDNS1123Subdomain(name)) > 0) {
		r.fail(v, "is not a valid node name", "use at most 63 lower-case letters, digits, dashes and dots, with a letter or digit at each end")
		return ""
	}
	return name
}

func (r *reader) labels(v value) (labels map[string]string) {
	for _, e := range r.mapping(v).entries {
		if len(content.IsLabelKey(e.key)) > 0 {
			r.fail(e.value, "has an invalid label key", keyRemedy)
		}
		put(&labels, e.key, r.text(e.value))
		if len(content.IsLabelValue(labels[e.key])) > 0 {
			r.fail(e.value, "has an invalid label value", valueRemedy)
		}
	}
	return labels
}

func (r *reader) taints(v value) []plan.Taint {
	const forms = "write key=value:Effect or key:Effect"
	var taints []plan.Taint
	// values is by key and effect.
	values := map[plan.Taint]string{}
	for _, item := range r.list(v) {
		text := r.required(item, forms)
		pair, effect, hasEffect := strings.Cut(text, ":")
		key, val, _ := strings.Cut(pair, "=")
		identity := plan.Taint{Key: key, Effect: effect}
		earlier, repeated := values[identity]
		if text == "" || (repeated && earlier == val) {
			continue
		}
		switch {
		case !hasEffect || !slices.Contains(taintEffects, effect):
			r.fail(item, "has no valid taint effect", forms+", where Effect is one of "+strings.Join(taintEffects, ", "))
		case len(content.IsLabelKey(key)) > 0:
			r.fail(item, "has an invalid taint key", keyRemedy)
		case len(content.IsLabelValue(val)) > 0:
			r.fail(item, "has an invalid taint value", valueRemedy)
		case repeated:
			r.fail(item, "repeats the key and effect of an earlier taint", "keep one of the two")
		default:
			values[identity] = val
			taints = append(taints, plan.Taint{Key: key, Value: val, Effect: effect})
		}
	}
	return taints
}
