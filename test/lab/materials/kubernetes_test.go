package materials

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
)

func TestWithoutMicromambaAnOldKubernetesIsDownloadedAndChecked(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch program, isChecksum := strings.CutSuffix(r.URL.Path, ".sha256"); {
		case isChecksum:
			fmt.Fprintln(w, digest.FromString(program).Encoded())
		case strings.Contains(program, "v1.20.4"):
			fmt.Fprint(w, "damaged")
		default:
			fmt.Fprint(w, program)
		}
	}))
	defer site.Close()
	t.Setenv("PATH", "")
	t.Setenv("SEALER_KUBERNETES_MIRROR", site.URL)
	g := gatherer{cache: cache(t.TempDir()), arch: "amd64"}

	dir, err := g.kubernetes(t.Context(), "v1.20.3")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(filepath.Join(dir, "kube-proxy")); string(got) != "/release/v1.20.3/bin/linux/amd64/kube-proxy" {
		t.Errorf("kube-proxy is %q: %v", got, err)
	}
	if _, err := g.kubernetes(t.Context(), "v1.20.4"); err == nil || !strings.Contains(err.Error(), "does not match its checksum") {
		t.Errorf("a damaged download gave %v", err)
	}
}
