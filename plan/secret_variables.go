package plan

// EnvSources says, by name, where the seed reads the variables that are secrets. Their values are in Env, among the others.
type EnvSources map[string]EnvSource

// EnvSource is a variable of the seed's environment, or a path as typed. One of the two is set.
type EnvSource struct {
	FromEnv  string `json:"fromEnv,omitempty"`
	FromFile string `json:"fromFile,omitempty"`
}

// WithSecrets fills in {{ .NAME }} for the variables that are secrets. A Config's data keeps those templates, since `get` prints it.
func (s Settings) WithSecrets(text string) string {
	return TemplateVariable.ReplaceAllStringFunc(text, func(template string) string {
		name := TemplateVariable.FindStringSubmatch(template)[1]
		if _, secret := s.EnvFrom[name]; secret {
			return s.Env[name]
		}
		return template
	})
}
