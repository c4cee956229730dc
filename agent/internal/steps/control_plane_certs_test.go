package steps

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFailedRenewalKeepsTheOldCertificate(t *testing.T) {
	for want, outcome := range map[string]error{"old": errors.New("no space left on device"), "new": nil} {
		dir := t.TempDir()
		path := filepath.Join(dir, "apiserver.crt")
		if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
			t.Fatal(err)
		}
		err := reissue([]string{path, filepath.Join(dir, "missing.key")}, func() error {
			if _, err := os.Stat(path); err == nil {
				t.Error("kubeadm would keep the old certificate")
			}
			return errors.Join(os.WriteFile(path, []byte("new"), 0o600), outcome)
		})
		got, _ := os.ReadFile(path)
		if files, _ := os.ReadDir(dir); !errors.Is(err, outcome) || string(got) != want || len(files) != 1 {
			t.Errorf("got %v, the %s certificate and the files %v; want the %s one", err, got, files, want)
		}
	}
}
