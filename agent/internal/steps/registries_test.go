package steps

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/packaging/image"
)

func TestTheMirrorMovesToTLSWithNoRepair(t *testing.T) {
	const plain = `[host."http://127.0.0.1:6445"]
capabilities = ["pull", "resolve"]
`
	const secure = `[host."https://127.0.0.1:6445"]
capabilities = ["pull", "resolve"]
ca = "/var/lib/sealer/node/mirror.pem"
`
	wanted := registryFiles([]image.Container{{Reference: "registry.k8s.io/pause:3.10"}}, nil, false)[registryHostsDir+"/registry.k8s.io/hosts.toml"]
	withheld := errors.New("repairs are off")
	for _, c := range []struct {
		before, after string
		paused        bool
		err           error
	}{{plain, secure, false, nil}, {plain, plain, true, nil}, {"edited", "edited", false, withheld}} {
		dir := t.TempDir()
		book, err := journal.Open(filepath.Join(dir, "journal.json"))
		if err != nil {
			t.Fatal(err)
		}
		j, file := job{Performer: &Performer{Host: host.New(book)}}, host.File{Path: filepath.Join(dir, "hosts.toml"), Mode: 0o644}
		if err := j.Host.Write(file, c.before); err != nil {
			t.Fatal(err)
		}
		j.plan.Paused, j.Host.Permit = c.paused, func(string) error { return withheld }
		err = j.writeRegistryFile(file, wanted)
		if got, _ := os.ReadFile(file.Path); string(got) != c.after || !errors.Is(err, c.err) || j.Host.Permit("") == nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
