package product

import (
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestATemplateMayNotPrintAVariableThatIsNotSet(t *testing.T) {
	renderWith := func(text string) (string, error) {
		spec := plan.Spec{Settings: plan.Settings{Env: map[string]string{"Set": "a", "Empty": ""}}}
		rendered, err := render(filesOf(map[string]string{"etc/a.tmpl": text}), spec, func(string) {})
		return rendered.Files["etc/a"], err
	}
	for _, text := range []string{
		"{{ .Password }}", "{{ .Password | b64enc }}", "{{ quote (trim .Password) }}", `{{ index . "Password" }}`,
		"{{ if .Set }}{{ .Password }}{{ end }}", "{{ with .Set }}{{ $.Password }}{{ end }}", `{{ define "a" }}{{ .Password }}{{ end }}{{ template "a" . }}`,
	} {
		t.Run(text, func(t *testing.T) {
			_, err := renderWith(text)
			wantError(t, err, "etc/a.tmpl prints Password, which spec.env does not set")
		})
	}
	for text, want := range map[string]string{
		"": "", "<{{ .Empty }}>": "<>", `{{ .Password | default "b" }}`: "b", `{{ quote (or .Password .Set) }}`: `"a"`,
		"{{ if .Password }}{{ .Password }}{{ else }}none{{ end }}": "none", `{{ with dict "Key" "c" }}{{ .Key }}{{ end }}`: "c",
	} {
		got, err := renderWith(text)
		check(t, err)
		equal(t, got, want)
	}
}
