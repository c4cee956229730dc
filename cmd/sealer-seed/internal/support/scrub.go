package support

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

const removed = "[removed]"

// secretShapes find, as their first group, what is a secret by its look.
var secretShapes = []*regexp.Regexp{
	regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$))`),
	regexp.MustCompile(`://([^/\s]+)@`),
	regexp.MustCompile(`(eyJ[\w-]+\.[\w-]+\.[\w-]+|AGE-SECRET-KEY-\w+)`),
	regexp.MustCompile(`(?i)(?:password|passwd|token|secret|key-data|authorization)\\?"?[:=] *(\\?"[^"\n]*"|(?:Bearer |Basic )?\S+)`),
}

// scrubber holds the known secrets, also as a log quotes them and as a URL and base64 encode them.
type scrubber []string

func newScrubber(secrets []string) (forms scrubber) {
	for _, secret := range secrets {
		if quoted := strconv.Quote(secret); len(secret) >= plan.ShortestSecret {
			forms = append(forms, secret, quoted[1:len(quoted)-1], url.QueryEscape(secret), base64.RawStdEncoding.EncodeToString([]byte(secret)))
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// text finds all secrets before it removes any, since one may overlap another, or the word that gives another away.
func (s scrubber) text(text string) string {
	var found [][2]int
	for _, secret := range s {
		for from := 0; strings.Contains(text[from:], secret); from++ {
			from += strings.Index(text[from:], secret)
			found = append(found, [2]int{from, from + len(secret)})
		}
	}
	for _, shape := range secretShapes {
		for _, match := range shape.FindAllStringSubmatchIndex(text, -1) {
			found = append(found, [2]int(match[2:4]))
		}
	}
	slices.SortFunc(found, func(a, b [2]int) int { return a[0] - b[0] })
	var clean strings.Builder
	done := 0
	for i, secret := range found {
		if i == 0 || secret[0] > done {
			clean.WriteString(text[done:secret[0]] + removed)
		}
		done = max(done, secret[1])
	}
	return clean.String() + text[done:]
}

var secretName = regexp.MustCompile(`(?i)password|passwd|token|secret|credential`)

// document scrubs the texts of decoded JSON in place, so that it stays JSON.
func (s scrubber) document(value any) any {
	switch value := value.(type) {
	case string:
		return s.text(value)
	case []any:
		for i, item := range value {
			value[i] = s.document(item)
		}
	case map[string]any:
		for key, item := range value {
			if _, isText := item.(string); isText && secretName.MatchString(key) {
				item = removed
			}
			value[key] = s.document(item)
		}
	}
	return value
}
