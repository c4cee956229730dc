package ssh

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:-][\w./:=@,+-]*$`)

// A backslash goes outside the quotes too, since fish reads it as an escape inside them.
var quoteEscapes = strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`)

// quote joins words into a line that a login shell splits into those same words.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + quoteEscapes.Replace(word) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// describe is a command as errors show it: on one line, and cut short.
func describe(argv []string) string {
	const limit = 200
	text := []rune(strings.Join(strings.Fields(quote(argv...)), " "))
	if len(text) > limit {
		return string(text[:limit]) + "…"
	}
	return string(text)
}
