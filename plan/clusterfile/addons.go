package clusterfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// maxReleaseName is Helm's limit.
const maxReleaseName = 53

type updateStrategy struct {
	Type          string                        `json:"type"`
	RollingUpdate map[string]intstr.IntOrString `json:"rollingUpdate,omitempty"`
}

func (r *reader) builtIns(v value) (enabled map[string]plan.Placement) {
	names := slices.Sorted(maps.Keys(plan.AddonImages))
	all := r.fields(v, names...)
	for _, name := range names {
		m := r.fields(all.get(name), "enabled", "nodeSelector", "tolerations", "updateStrategy")
		placement := plan.Placement{NodeSelector: r.labels(m.get("nodeSelector"))}
		if !m.get("tolerations").empty() {
			placement.Tolerations = values.Encode(r.tolerations(m.get("tolerations")))
		}
		if !m.get("updateStrategy").empty() {
			placement.UpdateStrategy = values.Encode(r.updateStrategy(m.get("updateStrategy"), name))
		}
		switch {
		case r.flag(m.get("enabled"), false):
			put(&enabled, name, placement)
		case !m.empty() && !m.get("enabled").given():
			r.warn(m.value, "has no effect, since it is not enabled", "add enabled: true")
		}
	}
	return enabled
}

func (r *reader) tolerations(v value) (all []corev1.Toleration) {
	for _, item := range r.list(v) {
		m := r.fields(item, "key", "operator", "value", "effect", "tolerationSeconds")
		t := corev1.Toleration{
			Key: m.text("key"), Value: m.text("value"), Operator: corev1.TolerationOperator(r.oneOf(m.get("operator"), "Equal", "Exists")),
			Effect: corev1.TaintEffect(r.oneOf(m.get("effect"), append([]string{""}, taintEffects...)...)),
		}
		if seconds, ok := r.integer(m.get("tolerationSeconds"), 0, 1<<30); ok {
			t.TolerationSeconds = new(int64(seconds))
		}
		r.check(
			item,
			(t.Operator == "Exists" && t.Value == "") || (t.Operator != "Exists" && t.Key != ""),
			"give a key and a value, or operator: Exists and no value",
		)
		all = append(all, t)
	}
	return all
}

func (r *reader) updateStrategy(v value, addon string) updateStrategy {
	m := r.fields(v, "type", "rollingUpdate")
	other := "OnDelete"
	if addon == plan.MetricsServer {
		other = "Recreate"
	}
	strategy := updateStrategy{Type: r.oneOf(m.get("type"), "RollingUpdate", other), RollingUpdate: map[string]intstr.IntOrString{}}
	for _, e := range r.fields(m.get("rollingUpdate"), "maxUnavailable", "maxSurge").entries {
		strategy.RollingUpdate[e.key] = intstr.Parse(r.share(e.value, 0))
	}
	r.check(m.get("rollingUpdate"), strategy.Type != other || len(strategy.RollingUpdate) == 0, "remove it, or write type: RollingUpdate")
	return strategy
}

// manifests takes an item of several lines, or one in braces, as inline YAML.
func (r *reader) manifests(v value) (all []plan.Manifest) {
	origins := map[string]bool{}
	for _, item := range r.list(v) {
		var m plan.Manifest
		switch {
		case item.is(yaml.MappingNode):
			r.usage.at(item).mapping = true
			text, _ := yaml.Marshal(selfContained(item.node, map[*yaml.Node]bool{})) // what does not encode is found empty
			m.Text = r.inlineManifest(item, string(text))
		case item.given() && strings.ContainsAny(strings.TrimSpace(item.node.Value), "\n{"):
			m.Text = r.inlineManifest(item, item.node.Value)
		default:
			m.Source = r.required(item, "give a path, a URL or YAML")
			r.warnOfHiddenPassword(item, m.Source)
			if m.Source != "" && origins[m.Origin()] {
				r.fail(item, "is listed twice, or differs from an earlier URL only in its login or query", "keep one of the two, or save one as a file")
			}
			origins[m.Origin()] = true
		}
		all = append(all, m)
	}
	return all
}

func (r *reader) inlineManifest(at value, text string) string {
	if err := r.inline.addText(text); err != nil {
		r.fail(at, "is too large: "+err.Error(), "remove aliases that repeat or contain one another")
		return text
	}
	objects, err := manifest.Parse(text)
	if err != nil {
		r.fail(at, "is not a manifest: "+err.Error(), "write objects as for kubectl apply")
	}
	for _, o := range objects {
		if r.target.Dropped(o.GetAPIVersion(), o.GetKind()) {
			r.warn(at, fmt.Sprintf("holds an object of %s, which %s no longer serves", o.GetAPIVersion(), r.target),
				"write it in today's API")
		}
	}
	return text
}

func (r *reader) charts(v value) (charts []plan.Chart) {
	releases := map[[2]string]bool{}
	for m := range r.listOf(v, "name", "namespace", "valuesFiles") {
		c := plan.Chart{
			Name:      r.required(m.get("name"), "name a chart of the cluster image"),
			Namespace: cmp.Or(m.text("namespace"), "default"),
		}
		c.ValuesFiles = r.each(m.get("valuesFiles"), "give the path of a file", func(string) bool { return true })
		r.check(
			m.get("name"),
			c.Name == "" || (len(c.Name) <= maxReleaseName && len(content.IsDNS1123Subdomain(c.Name)) == 0),
			"use at most 53 lower-case letters, digits and dashes",
		)
		r.check(m.get("namespace"), len(content.IsDNS1123Label(c.Namespace)) == 0, "use at most 63 lower-case letters, digits and dashes")
		if releases[[2]string{c.Name, c.Namespace}] {
			r.fail(m.value, "repeats the name and namespace of an earlier chart", "keep one of the two")
		}
		charts, releases[[2]string{c.Name, c.Namespace}] = append(charts, c), true
	}
	return charts
}
