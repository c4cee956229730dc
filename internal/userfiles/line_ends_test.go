package userfiles_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/internal/userfiles"
)

func TestADocumentHasUnixLineEnds(t *testing.T) {
	for text, want := range map[string]string{"a\r---\rb\r": "a\n---\nb\n", "a\r\nb": "a\nb", "tr -d '\r'\n": "tr -d '\r'\n"} {
		if got, err := userfiles.Document(strings.NewReader(text), 100); got != want || err != nil {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestBlankLinesAfterAPasswordAreNoPartOfIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	for _, text := range []string{"a b \r", "a b \n\n", "a b \r\n  \r\n"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := userfiles.Dir("").Password(userfiles.Secret{FromFile: path}); got != "a b " || err != nil {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}
