package userfiles

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func passwordIn(t *testing.T, content string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "password"), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Dir(dir).Password(Secret{FromFile: "password"})
}

func TestAPasswordFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	for name, content := range map[string]string{
		"no line ending": " pä5 ",
		"echo":           " pä5 \n",
		"Notepad":        "\ufeff pä5 \r\n",
		"PowerShell":     "\xff\xfe \x00p\x00\xe4\x005\x00 \x00\r\x00\n\x00",
	} {
		if got, err := passwordIn(t, content); got != " pä5 " || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestABadPasswordFileIsRefusedWithoutItsText(t *testing.T) {
	for cause, content := range map[string]string{
		"is empty":   "\ufeff\r\n",
		"line break": "pa55\nrm\n",
		"over 1 MiB": strings.Repeat("pa55", maxFileSize/4+1),
	} {
		got, err := passwordIn(t, content)
		if got != "" || err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "pa55") {
			t.Errorf("want %q, got %d bytes and %v", cause, len(got), err)
		}
	}
}
