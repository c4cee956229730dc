package clusterfile_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func readExamples(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob("../../examples/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	var texts []string
	for _, path := range paths {
		texts = append(texts, read(t, path))
	}
	return texts
}

func fencedYAML(markdown string) []string {
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```yaml\n(apiVersion.*?)```").FindAllStringSubmatch(markdown, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func TestExamplesAreValidHoweverTheyAreSaved(t *testing.T) {
	for _, text := range append(readExamples(t), fencedYAML(read(t, "../../docs/clusterfile.md"))...) {
		want := parse(t, text)
		equal(t, "warnings", len(want.Warnings), 0)
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		for name, variant := range map[string]string{
			"BOM": "\ufeff" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": utf16, "no final newline": strings.TrimSpace(text),
		} {
			equal(t, name, parse(t, variant), want)
		}
	}
}

// Whoever copied such an example would get backups that only a stranger can open.
func TestNoExampleEncryptsBackupsToAKeyOfItsOwn(t *testing.T) {
	for _, text := range readExamples(t) {
		if recipients := parse(t, text).Backup.Recipients; len(recipients) > 0 {
			t.Errorf("an example has the recipients %q", recipients)
		}
	}
}
