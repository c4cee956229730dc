package plan

import (
	"fmt"
	"regexp"
	"slices"
)

// TemplateVariable matches {{ .NAME }}, and captures the name.
var TemplateVariable = regexp.MustCompile(`\{\{-?\s*\.([A-Za-z_]\w*)\s*-?\}\}`)

// templatesInScripts finds new scripts that would run once, as root, with {{ .NAME }} where a variable's value was meant.
func templatesInScripts(committed, next Spec) (found []error) {
	for _, script := range next.Scripts {
		if slices.ContainsFunc(committed.Scripts, func(before Script) bool { return before.Name == script.Name && before.Text == script.Text }) {
			continue
		}
		for _, match := range TemplateVariable.FindAllStringSubmatch(script.Text, -1) {
			if next.isVariable(match[1]) {
				found = append(found, fmt.Errorf(`the plugin %s is not a template, since a value would become code; write "$%s" for %s`, script.Name, match[1], match[0]))
				break
			}
		}
	}
	return found
}

func (s Spec) isVariable(name string) bool {
	_, shared := s.Variables()[name]
	return shared || name == "HostIP" || slices.ContainsFunc(s.Hosts, func(h Host) bool {
		_, own := h.Env[name]
		return own
	})
}
