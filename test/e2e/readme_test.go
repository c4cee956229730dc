//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestReadme runs the README's quick start as it stands, on a clone of this tree. Only the image is in the store already.
func TestReadme(t *testing.T) {
	runAs(t, &smallCluster)
	readme, err := os.ReadFile("../../README.md")
	check(t, err)
	_, quickStart, _ := strings.Cut(string(readme), "## Quick start")
	quickStart, _, _ = strings.Cut(quickStart, "\n## ")
	var script string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(quickStart, -1) {
		script += block[1]
	}

	s, origin := newLaptop(t, "dev"), t.TempDir()
	git := []string{"git", "-C", "../..", "--git-dir", origin, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.com"}
	local(t, "git", "init", "--quiet", "--bare", origin)
	local(t, append(git, "add", "--all")...)
	local(t, append(git, "commit", "--quiet", "--message", "This tree")...)
	// The new home would hide Go's settings and caches.
	for _, name := range []string{"GOENV", "GOPATH", "GOMODCACHE", "GOCACHE"} {
		s.env = append(s.env, name+"="+local(t, "go", "env", name))
	}
	s.env = append(s.env, "URL=file://"+origin, "ARCHES=amd64", "MAKEFLAGS=",
		"PATH="+filepath.Dir(gather(t, kubernetes).Binaries["kubectl"].Path)+":"+os.Getenv("PATH"))
	t.Cleanup(func() {
		if output, err := s.deleteAfterwards(); err != nil || !strings.Contains(output, "dev is deleted") {
			t.Errorf("delete did not remove the quick start's cluster: %v: %s", err, output)
		}
	})
	cmd := exec.CommandContext(t.Context(), "bash", "-exc", script)
	cmd.Dir, cmd.Env = s.dir, s.env
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Fatal(err)
	}
	if ready := regexp.MustCompile(`(?m)^dev-\S+ +Ready .* `+regexp.QuoteMeta(kubernetes)+`$`).FindAll(output, -1); len(ready) != 2 {
		t.Errorf("kubectl shows %d Ready Nodes of %s, want 2", len(ready), kubernetes)
	}
	_, err = os.Stat(filepath.Join(s.dir, ".local/bin/sealer-seed"))
	check(t, err)
}
