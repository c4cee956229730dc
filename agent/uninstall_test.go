package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/transport/api"
)

// Without its journal an uninstall would stop nothing, and yet succeed.
func TestAHostThatHasLostItsJournalIsNotCalledClean(t *testing.T) {
	for name, c := range map[string]struct {
		files   []string
		refused bool
	}{
		"an installed host":            {[]string{journalPath, units.Kubelet.Path()}, false},
		"one without its journal":      {[]string{units.Kubelet.Path()}, true},
		"an uninstall near to its end": {nil, false},
	} {
		root := host.Root(t.TempDir())
		for _, path := range c.files {
			must(t, os.MkdirAll(filepath.Dir(root.Path(path)), 0o700))
			must(t, os.WriteFile(root.Path(path), nil, 0o600))
		}
		err := mayUninstall(root, api.AgentInfo{ClusterID: "ours"}, "ours")
		if (err != nil) != c.refused || strings.Contains(fmt.Sprint(err), "journal.json.copy") != c.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnEmptiedJournalIsReadFromItsCopy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal.json")
	written, err := journal.Open(path)
	must(t, err)
	must(t, written.Write(func(e *journal.Entries) { e.KubeletStarted = true }))
	must(t, os.Truncate(path, 0))
	read, err := journal.Open(path)
	must(t, err)
	if !read.Read().KubeletStarted {
		t.Errorf("it reads as %+v", read.Read())
	}
}
