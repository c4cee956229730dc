package plan

import (
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// HiddenValue stands for a secret in what `get` prints.
const HiddenValue = "xxxxx"

// HideHeaders gives Config with HiddenValue for the value of each HTTP header, such as those of registry.headers, and lists the values.
// Any of them may be a credential. A Config that has headers loses its comments and its layout.
func (c Containerd) HideHeaders() (config string, values []string) {
	parsed := table{}
	_ = toml.Unmarshal([]byte(c.Config), &parsed) // what is not TOML is refused before it is committed
	hideHeaders(parsed, false, &values)
	if len(values) == 0 {
		return c.Config, nil
	}
	text, _ := toml.Marshal(parsed) // it came from TOML
	return string(text), values
}

func hideHeaders(value any, inHeaders bool, found *[]string) any {
	switch value := value.(type) {
	case table:
		for key, item := range value {
			// containerd reads keys whatever their case.
			value[key] = hideHeaders(item, inHeaders || strings.EqualFold(key, "headers"), found)
		}
	case []any:
		for i, item := range value {
			value[i] = hideHeaders(item, inHeaders, found)
		}
	case string:
		if inHeaders {
			*found = append(*found, value)
			return HiddenValue
		}
	}
	return value
}
