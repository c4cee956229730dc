// Package plantest lets a test check that it has thought of every field of the spec.
package plantest

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

// Exemptions lists, under each reason, the fields that must not show, with spaces between them.
// A field is named as in "DNS.Domain", and "DNS" stands for all of its fields.
type Exemptions map[string]string

// CheckEveryField changes one field of a full spec at a time, and asks whether the code under test shows the change.
func CheckEveryField(t *testing.T, exempt Exemptions, shows func(before, after plan.Spec) bool) {
	t.Helper()
	var paths []string
	before := fullSpec(func(path string) bool {
		paths = append(paths, path)
		return false
	})
	reasons := map[string]string{}
	for reason, groups := range exempt {
		for group := range strings.FieldsSeq(groups) {
			known := len(reasons)
			for _, path := range paths {
				if strings.HasPrefix(path+".", group+".") {
					reasons[path] = reason
				}
			}
			if len(reasons) == known {
				t.Errorf("%s is exempt twice, or is no field of the spec", group)
			}
		}
	}
	for _, path := range paths {
		shown := shows(before, fullSpec(func(other string) bool { return other == path }))
		switch reason := reasons[path]; {
		case !shown && reason == "":
			t.Errorf("a change of %s does not show; show it, or give this test the reason why not", path)
		case shown && reason != "":
			t.Errorf("a change of %s shows, although %s", path, reason)
		}
	}
}

// samples has two values for each type, or field, that cannot take just any.
var samples = map[string][2]any{
	"netip.Addr":            {netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")},
	"netip.Prefix":          {netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("10.2.0.0/16")},
	"json.RawMessage":       {json.RawMessage(`1`), json.RawMessage(`2`)},
	"plan.EnvSources":       {plan.EnvSources{"secret": {FromEnv: "ONE"}}, plan.EnvSources{"secret": {FromEnv: "TWO"}}},
	"plan.Role":             {plan.Master, plan.Worker},
	"plan.Removal":          {plan.Removal(""), plan.Removed},
	"DNS.NodeLocal":         {netip.MustParseAddr("169.254.20.10"), netip.MustParseAddr("169.254.20.11")},
	"ControlPlaneVIP":       {netip.MustParseAddr("192.0.2.10"), netip.MustParseAddr("192.0.2.11")},
	"plan.AddressRange":     {plan.RangeOf(netip.MustParsePrefix("192.0.2.32/28")), plan.RangeOf(netip.MustParsePrefix("192.0.2.48/28"))},
	"Image.Kubernetes":      {"v1.37.1", "v1.37.2"},
	"Image.Product.Network": {false, true},
	"Hosts.Replaces":        {"", "another"},
	"Hosts.Maintenance":     {false, true},
	"Launch.Check":          {false, true},
	"Scripts.Actions":       {[]string{"PreGuest"}, []string{"PostInstall"}},
	"Image.Extras":          {[]string{plan.AddonImages[plan.Ingress]}, []string{plan.AddonImages[plan.Ingress], "another"}},
	"AutoUpgrade":           {false, true},
	"StageOnly":             {false, true},
}

// fullSpec has a value in every field, and one item in every list and map. The fields that are picked have a second value.
func fullSpec(picked func(path string) bool) (spec plan.Spec) {
	fill(reflect.ValueOf(&spec).Elem(), "", picked)
	spec.BuiltIns = map[string]plan.Placement{plan.Ingress: spec.BuiltIns["one"]}
	return spec
}

func fill(v reflect.Value, path string, picked func(string) bool) {
	pair, isLeaf := samples[path]
	if !isLeaf {
		pair, isLeaf = samples[v.Type().String()]
	}
	switch kind := v.Kind(); {
	case isLeaf:
		setOneOf(v, pair, picked(path))
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.Anonymous {
				fill(value, path, picked)
			} else {
				fill(value, strings.TrimPrefix(path+"."+field.Name, "."), picked)
			}
		}
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), path, picked)
	case kind == reflect.Map:
		item := reflect.New(v.Type().Elem()).Elem()
		fill(item, path, picked)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("one"), item)
	case kind == reflect.String:
		setOneOf(v, [2]any{"one", "two"}, picked(path))
	case kind == reflect.Bool:
		setOneOf(v, [2]any{true, false}, picked(path))
	default:
		setOneOf(v, [2]any{1, 2}, picked(path))
	}
}

func setOneOf(v reflect.Value, pair [2]any, second bool) {
	value := pair[0]
	if second {
		value = pair[1]
	}
	v.Set(reflect.ValueOf(value).Convert(v.Type()))
}
