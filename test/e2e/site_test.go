//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/test/lab/materials"
	"github.com/sealer-seed/sealer/test/lab/mirror"
)

// site is a set of hosts, and the laptop of their operator.
type site struct {
	name             string
	masters, workers []*lab.Host
	// dir is the laptop's home, and holds the Clusterfile.
	dir string
	env []string
	// program is the seed that the laptop runs.
	program string

	mu sync.Mutex
	// printed is all that the seed has printed, less kubeconfigs.
	printed strings.Builder
}

func newLaptop(t *testing.T, name string) *site {
	s := &site{name: name, dir: t.TempDir(), program: seedBinary}
	s.env = append(os.Environ(), "HOME="+s.dir, "SEALER_HOME="+sealerHome, "LAB_PASSWORD="+lab.Password)
	return s
}

func newSite(t *testing.T, name string, masters, workers int, disks ...string) *site {
	t.Helper()
	hosts, err := lab.NewHosts(t.Context(), name, masters+workers, disks...)
	check(t, err)
	s := newLaptop(t, name)
	s.masters, s.workers = hosts[:masters:masters], hosts[masters:]
	t.Cleanup(func() {
		s.explainFailure(t)
		check(t, lab.RemoveHosts(context.Background(), name))
	})
	return s
}

// ownStore gives the laptop an empty store, until the test ends.
func (s *site) ownStore(t *testing.T) *image.Store {
	t.Helper()
	home, usual := t.TempDir(), s.env
	s.env = append(slices.Clone(usual), "SEALER_HOME="+home)
	t.Cleanup(func() { s.env = usual })
	store, err := image.Open(filepath.Join(home, "store"))
	check(t, err)
	return store
}

func (s *site) hosts() []*lab.Host { return slices.Concat(s.masters, s.workers) }

func (s *site) explainFailure(t *testing.T) {
	if !t.Failed() {
		return
	}
	for _, h := range s.hosts() {
		log, err := h.Exec(
			context.Background(),
			nil,
			"sh",
			"-c",
			"journalctl -u sealer-agent -n 25 --no-pager | cut -c1-400; sealer-agent status || true",
		)
		t.Logf("%s: %v\n%s", h.Name, err, log)
	}
}

func addresses(hosts []*lab.Host) string {
	var all []string
	for _, h := range hosts {
		all = append(all, h.IP.String())
	}
	return strings.Join(all, ", ")
}

// declare writes a Clusterfile for the site's hosts. Each field is a line of spec, and replaces one of the same name.
func (s *site) declare(t *testing.T, fields ...string) {
	t.Helper()
	spec := slices.Clone(fields)
	for _, usual := range []string{
		"image: kubernetes:" + kubernetes,
		"ssh: {user: " + lab.User + ", passwd: {fromEnv: LAB_PASSWORD}}",
		"masters: {ipList: [" + addresses(s.masters) + "]}",
		"nodes: {ipList: [" + addresses(s.workers) + "]}",
	} {
		key, _, _ := strings.Cut(usual, " ")
		if !slices.ContainsFunc(fields, func(f string) bool { return strings.HasPrefix(f, key) }) {
			spec = append(spec, usual)
		}
	}
	text := fmt.Sprintf(
		"apiVersion: sealer.aliyun.com/v1alpha1\nkind: Cluster\nmetadata: {name: %s}\nspec:\n  %s\n",
		s.name,
		strings.Join(spec, "\n  "),
	)
	s.write(t, "Clusterfile", text)
}

// addDocuments appends to the Clusterfile that declare has written.
func (s *site) addDocuments(t *testing.T, text string) {
	t.Helper()
	declared, err := os.ReadFile(filepath.Join(s.dir, "Clusterfile"))
	check(t, err)
	s.write(t, "Clusterfile", string(declared)+text)
}

// write saves a file beside the Clusterfile.
func (s *site) write(t *testing.T, name, text string) {
	t.Helper()
	path := filepath.Join(s.dir, name)
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

type result struct {
	stdout, stderr string
	code           int
}

func (s *site) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), s.program, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// try runs the seed, and may be called from any goroutine.
func (s *site) try(t *testing.T, args ...string) result {
	cmd := s.command(t, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		stderr.WriteString(err.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.printed.Write(stderr.Bytes())
	if args[0] != "kubeconfig" {
		s.printed.Write(stdout.Bytes())
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// expect runs the seed, and wants an exit code and words in its output.
func (s *site) expect(t *testing.T, code int, args []string, words ...string) result {
	t.Helper()
	r := s.try(t, args...)
	missing := slices.DeleteFunc(slices.Clone(words), func(w string) bool { return strings.Contains(r.stdout+r.stderr, w) })
	if r.code != code || len(missing) > 0 {
		t.Fatalf("sealer-seed %s: exit %d, want %d; lacks %q\n%s%s", strings.Join(args, " "), r.code, code, missing, r.stderr, r.stdout)
	}
	return r
}

// deleteAfterwards is for a clean-up, by when the test's context has ended.
func (s *site) deleteAfterwards() (output string, _ error) {
	cmd := exec.Command(seedBinary, "delete", "--yes")
	cmd.Dir, cmd.Env = s.dir, s.env
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

func (s *site) seed(t *testing.T, args ...string) result {
	t.Helper()
	return s.expect(t, 0, args)
}

var (
	apply   = []string{"apply", "--timeout", "15m"}
	prune   = []string{"apply", "--timeout", "15m", "--prune", "--yes"}
	staging = []string{"apply", "--timeout", "15m", "--until", "fetch"}
)

// wantGetToChangeNothing plans the file that get prints, with the login that get leaves out.
func (s *site) wantGetToChangeNothing(t *testing.T) {
	t.Helper()
	login := "spec:\n  ssh: {user: " + lab.User + ", passwd: {fromEnv: LAB_PASSWORD}}\n"
	s.write(t, "got", strings.Replace(s.seed(t, "get").stdout, "spec:\n", login, 1))
	s.expect(t, 0, []string{"plan", "-f", "got"}, "No changes.")
}

func (s *site) status(t *testing.T) plan.Status {
	t.Helper()
	var status plan.Status
	check(t, json.Unmarshal([]byte(s.seed(t, "status", "-o", "json").stdout), &status))
	return status
}

func (s *site) awaitReady(t *testing.T) {
	t.Helper()
	eventually(t, "the cluster is ready", func() error {
		if status := s.status(t); !status.Ready {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
}

func (s *site) leader(t *testing.T) (leader *lab.Host) {
	t.Helper()
	eventually(t, "there is a leader", func() error {
		address := s.status(t).Leader
		i := slices.IndexFunc(s.masters, func(h *lab.Host) bool { return h.IP.String() == address })
		if i < 0 {
			return fmt.Errorf("the leader is %q", address)
		}
		leader = s.masters[i]
		return nil
	})
	return leader
}

func except(hosts []*lab.Host, out ...*lab.Host) []*lab.Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h *lab.Host) bool { return slices.Contains(out, h) })
}

func gather(t *testing.T, version string) *materials.Set {
	t.Helper()
	set, err := materials.Gather(t.Context(), version)
	check(t, err)
	return set
}

// useMirror has the laptop build from the lab's copy of upstream, until the test ends.
func (s *site) useMirror(t *testing.T, set *materials.Set) *mirror.Mirror {
	m, err := mirror.Serve(t.Context(), set)
	check(t, err)
	t.Cleanup(func() { check(t, m.Close()) })
	s.env = append(s.env, m.Env()...)
	return m
}
