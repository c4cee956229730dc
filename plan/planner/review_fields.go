package planner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

// changedFields has a line for each field that differs, under its path in the Clusterfile. Neither value may hold a secret.
func changedFields(path string, before, after any) (lines []string) {
	was, is := fieldsOf(path, values.Encode(before)), fieldsOf(path, values.Encode(after))
	for _, name := range slices.Sorted(maps.Keys(values.Merged(was, is))) {
		if was[name] != is[name] {
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", name, cmp.Or(was[name], "unset"), cmp.Or(is[name], "unset")))
		}
	}
	return lines
}

// fieldsOf gives, by path, the values in a JSON document that are no objects.
func fieldsOf(path string, document json.RawMessage) map[string]string {
	var object plan.Fields
	if json.Unmarshal(document, &object) != nil {
		return map[string]string{path: string(document)}
	}
	fields := map[string]string{}
	for name, value := range object {
		maps.Copy(fields, fieldsOf(path+"."+name, value))
	}
	return fields
}

func aliasLines(aliases []plan.HostAlias) string {
	return strings.Join(lists.Map(aliases, plan.HostAlias.String), ", ")
}
