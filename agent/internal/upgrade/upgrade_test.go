package upgrade

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/transport/api"
)

// machine is a host in a temporary directory. Its migration changes, adds and removes a file.
type machine struct {
	Host
	t    *testing.T
	root string
	// running is the content of the binary that the agent was started from.
	running string
}

var (
	oldFiles = map[string]string{
		"bin/agent":                  "old",
		"dir/plan":                   "old",
		"dir/node/services":          "old",
		"dir/raft/log":               "old",
		"dir/raft/snapshots/1/state": "old",
		"dir/leases":                 "1",
	}
	newFiles = map[string]string{
		"bin/agent":         "new",
		"dir/plan":          "old, migrated",
		"dir/node/services": "old",
		"dir/raft/log":      "old",
		"dir/added":         "new",
		"dir/leases":        "1",
	}
	request = api.UpgradeRequest{Group: map[string]string{"id": "digest"}}

	upgrade  = []api.UpgradeAction{api.SwapAgent, api.StartAgent, api.FinishUpgrade}
	rollback = []api.UpgradeAction{api.RestoreState, api.RestoreAgent}
)

func newMachine(t *testing.T) *machine {
	m := &machine{t: t, root: t.TempDir(), running: "old"}
	m.Host = Host{
		Binary: m.root + "/bin/agent", NewBinary: filepath.Join(t.TempDir(), "agent"), StagedPrefix: m.root + "/bin/.agent-",
		Dir: m.root + "/dir", State: []string{"plan", "added", "node/services", "raft"}, Services: m,
		Migrate: func() error {
			m.write("dir/plan", m.files()["dir/plan"]+", migrated")
			m.write("dir/added", "new")
			return os.RemoveAll(m.Dir + "/raft/snapshots")
		},
	}
	m.must(os.WriteFile(m.NewBinary, []byte("new"), 0o600))
	for name, content := range oldFiles {
		m.write(name, content)
	}
	return m
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) write(name, content string) {
	path := filepath.Join(m.root, name)
	m.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
}

func (m *machine) files() map[string]string {
	files := map[string]string{}
	m.must(fs.WalkDir(os.DirFS(m.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(m.root, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func (m *machine) StopAgent(context.Context) error {
	m.running = ""
	return nil
}

// Start is also a boot. It wants an agent that agrees to run to find its own state.
func (m *machine) Start(context.Context) error {
	pending, err := m.Pending()
	m.must(err)
	if pending != nil && !pending.Started {
		return errors.New("the agent refuses to run")
	}
	files := m.files()
	m.running = files["bin/agent"]
	for name, want := range map[string]map[string]string{"old": oldFiles, "new": newFiles}[m.running] {
		if files[name] != want && name != "dir/leases" {
			m.t.Errorf("the %s agent starts on %v", m.running, files)
		}
	}
	return nil
}

// run cuts the power after a number of steps, if it is not negative, and reports whether it came to that.
func (m *machine) run(actions []api.UpgradeAction, lifetime int) (cut bool) {
	m.t.Helper()
	for _, action := range actions {
		steps, err := m.steps(m.t.Context(), action, request)
		m.must(err)
		for _, step := range steps {
			lifetime--
			if lifetime == -1 {
				m.running = ""
				_ = m.Start(m.t.Context()) // it may refuse
				return true
			}
			m.must(step())
		}
	}
	return false
}

func (m *machine) want(files map[string]string) {
	m.t.Helper()
	if got := m.files(); !maps.Equal(got, files) || m.running != files["bin/agent"] {
		m.t.Errorf("the agent %q runs on %v, want %v", m.running, got, files)
	}
}

func (m *machine) finishing() bool {
	pending, err := m.Pending()
	m.must(err)
	return pending != nil && len(pending.Group) == 0
}

func TestAnUpgradeCutAtAnyStepIsRunAgainOrRolledBack(t *testing.T) {
	for lifetime := 0; ; lifetime++ {
		again, back := newMachine(t), newMachine(t)
		if !again.run(upgrade, lifetime) {
			again.want(newFiles)
			return
		}
		back.run(upgrade, lifetime)
		if again.finishing() {
			again.run(upgrade[1:], -1)
			for _, action := range append(rollback, api.SwapAgent) {
				if err := back.Do(t.Context(), action, request); !errors.Is(err, errNoWayBack) {
					t.Errorf("cut after %d steps, while finishing, %s gave %v", lifetime, action, err)
				}
			}
		} else {
			again.run(upgrade, -1)
			back.run(rollback, -1)
			back.want(oldFiles)
		}
		again.want(newFiles)
	}
}

func TestARollbackCutAtAnyStepIsRunAgainOrUpgraded(t *testing.T) {
	for lifetime, cut := 0, true; cut; lifetime++ {
		again, forward := newMachine(t), newMachine(t)
		for _, m := range []*machine{again, forward} {
			m.run(upgrade[:2], -1)
			cut = m.run(rollback, lifetime)
		}
		again.run(rollback, -1)
		again.want(oldFiles)
		forward.run(upgrade, -1)
		forward.want(newFiles)
	}
}

func TestAFailedMigrationIsUndoneButNotWhatIsNoState(t *testing.T) {
	m := newMachine(t)
	migrate := m.Migrate
	m.Migrate = func() error { return errors.Join(migrate(), errors.New("unreadable")) }
	if err := m.Do(t.Context(), api.SwapAgent, request); err == nil || !strings.Contains(err.Error(), "unreadable") {
		t.Fatalf("the swap gave %v", err)
	}
	m.write("dir/leases", "2")
	m.run(rollback, -1)
	want := maps.Clone(oldFiles)
	want["dir/leases"] = "2"
	m.want(want)
}

func TestFinishingAnEarlierUpgradeKeepsTheAgentThatIsToFollow(t *testing.T) {
	m := newMachine(t)
	m.run(upgrade[:2], -1)
	m.write("bin/.agent-staged", "newer")
	m.NewBinary = m.StagedPrefix + "staged"
	m.run(upgrade[2:], -1)
	want := maps.Clone(newFiles)
	want["bin/.agent-staged"] = "newer"
	m.want(want)
}
