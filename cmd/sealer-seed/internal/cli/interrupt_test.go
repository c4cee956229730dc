//go:build unix

package cli_test

import (
	"bytes"
	"context"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/cli"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
)

// beTheSeed makes the test's program a seed, which can be sent signals.
const beTheSeed = "SEALER_TEST_BE_THE_SEED"

func TestMain(m *testing.M) {
	if os.Getenv(beTheSeed) != "" {
		os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

// hang is a seed's own home and working directory, in which it is to get stuck.
type hang struct {
	t   *testing.T
	dir string
	img *image.Image
	// address accepts calls, and never answers.
	address string
	stuck   chan struct{}
}

func newHang(t *testing.T) *hang {
	h := &hang{t: t, dir: t.TempDir(), stuck: make(chan struct{}, 100)}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	h.address = l.Addr().String()
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			context.AfterFunc(t.Context(), func() { conn.Close() })
			h.stuck <- struct{}{}
		}
	}()
	file := "apiVersion: sealer.aliyun.com/v1alpha1\nkind: Cluster\nmetadata: {name: prod}\n" +
		"spec: {image: 'k8s:1', ssh: {passwd: x}, masters: {ipList: ['" + h.address + "']}}\n"
	check(t, os.WriteFile(filepath.Join(h.dir, "Clusterfile"), []byte(file), 0o600))
	check(t, os.WriteFile(filepath.Join(h.dir, "Kubefile"), []byte("FROM k8s:1\n"), 0o600))
	return h
}

func (h *hang) stock() {
	store, err := image.Open(filepath.Join(h.dir, "store"))
	check(h.t, err)
	h.img = imagetest.New(h.t, store, 1)
	check(h.t, store.Tag("k8s:1", h.img.Digest))
	check(h.t, store.Tag(h.address+"/k8s:1", h.img.Digest))
}

// pipe replaces a file with one that opens and then gives nothing, as a lost network share does.
func (h *hang) pipe(name string) {
	path := filepath.Join(h.dir, name)
	check(h.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(h.t, os.RemoveAll(path))
	check(h.t, syscall.Mkfifo(path, 0o600))
	go func() {
		for h.t.Context().Err() == nil {
			// This fails until there is a reader.
			if file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
				context.AfterFunc(h.t.Context(), func() { file.Close() })
				h.stuck <- struct{}{}
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}()
}

// interrupt signals the command once it is stuck, and wants it to end by itself and leave no unfinished file.
func (h *hang) interrupt(line string, signals ...os.Signal) (exitCode int, said string) {
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute) // only bounds a test that fails
	defer cancel()
	self, err := os.Executable()
	check(h.t, err)
	cmd := exec.CommandContext(ctx, self, strings.Fields(strings.ReplaceAll(line, "ADDRESS", h.address))...)
	var output bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = h.dir, &output, &output
	cmd.Env = []string{
		beTheSeed + "=1", "HOME=" + h.dir, "SEALER_HOME=" + h.dir, "TMPDIR=" + filepath.Join(h.dir, "store", "incoming"),
		"DOCKER_HOST=tcp://" + h.address,
	}
	check(h.t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		h.t.Fatalf("it never got stuck: %v: %s", err, &output)
	case <-h.stuck:
	}
	for _, signal := range signals {
		check(h.t, cmd.Process.Signal(signal))
	}
	if err := <-ended; !cmd.ProcessState.Exited() {
		h.t.Errorf("it did not end by itself: %v: %s", err, &output)
	}
	// A command that has not noticed waits for its login to time out, and then tries again.
	if len(h.stuck) > 0 && len(signals) == 1 {
		h.t.Errorf("it called again after the signal: %s", &output)
	}
	check(h.t, filepath.WalkDir(h.dir, func(path string, entry fs.DirEntry, err error) error {
		if name := entry.Name(); strings.HasPrefix(name, ".sealer-") || name == "out" || filepath.Base(filepath.Dir(path)) == "incoming" {
			h.t.Errorf("it left %s", path)
		}
		return err
	}))
	return cmd.ProcessState.ExitCode(), output.String()
}

// The arguments of every command, by what it waits for.
var (
	waitForNothing = []string{"init", "schema", "version", "completion", "help", "keygen"}
	waitForFiles   = []string{
		"validate", "convert -f Clusterfile", "images", "inspect k8s:1", "tag k8s:1 k8s:2", "rmi k8s:1", "save k8s:1 -o out", "load -i in",
		"merge k8s:1 apps:1 -t k8s:2", "sign k8s:1 --key in", "verify k8s:1 --key in", "sbom k8s:1",
	}
	waitForPeers = []string{
		"check", "plan", "apply", "run k8s:1 -m ADDRESS -p x", "get", "delete --yes", "kubeconfig", "tunnel --listen 127.0.0.1:0", "status",
		"events", "logs ADDRESS", "report -o report.tgz", "certs", "backup -o out", "backup list", "pause", "resume", "recover --yes",
		"revoke ann", "rotate --yes",
		"reboot", "restart kubelet", "maintenance ADDRESS", "cancel",
		"build -t k8s:2 --extra-image docker-daemon:web:1", "login ADDRESS -u me -p x", "push ADDRESS/k8s:1", "pull ADDRESS/k8s:2",
	}
	// These are stuck in the middle of a file, or in reading one while they have hosts to clean up.
	waitInTheMiddle = []string{"save k8s:1 -o out", "build -t k8s:2 --extra-image docker-archive:in", "restore -i in --yes"}
)

func TestEveryCommandIsTriedWithAnInterrupt(t *testing.T) {
	stdout, _ := seed(t, 0, "__completeNoDesc ")
	tried := slices.Concat(waitForNothing, waitForFiles, waitForPeers, waitInTheMiddle)
	for _, name := range strings.Fields(stdout) {
		if name[0] != ':' && !slices.ContainsFunc(tried, func(line string) bool { return strings.Fields(line)[0] == name }) {
			t.Errorf("add %s to one of the lists above", name)
		}
	}
	wantIn(t, stdout, "apply")
}

func TestOneSignalStopsACommandThatWaitsForAFile(t *testing.T) {
	for i, line := range waitForFiles {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			h := newHang(t)
			h.pipe("Clusterfile")
			h.pipe("store/sealer-store-version")
			code, said := h.interrupt(line, []os.Signal{os.Interrupt, syscall.SIGTERM}[i%2])
			if code != 1 || !strings.Contains(said, "interrupted") {
				t.Errorf("exit %d: %s", code, said)
			}
		})
	}
}

func TestOneSignalStopsACommandThatWaitsForAPeer(t *testing.T) {
	for i, line := range waitForPeers {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			h := newHang(t)
			h.stock()
			h.interrupt(line, []os.Signal{os.Interrupt, syscall.SIGTERM}[i%2])
		})
	}
}

func TestTwoSignalsStopAnyCommandAndLeaveNoPartOfAFile(t *testing.T) {
	for _, line := range waitInTheMiddle {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			h := newHang(t)
			h.stock()
			h.pipe("in")
			h.pipe("store/blobs/" + strings.Replace(string(h.img.Blobs()[3].Digest), ":", "/", 1))
			h.interrupt(line, os.Interrupt, syscall.SIGTERM)
		})
	}
}
