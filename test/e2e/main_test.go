//go:build e2e

// Package e2e runs the built seed against real hosts in the lab. `make e2e` prepares both.
package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/test/lab/materials"
)

var (
	seedBinary string
	sealerHome string
	labImage   *image.Image
	labStore   *image.Store
	// kubernetes is the version of the lab's image.
	kubernetes = materials.Kubernetes
	// thorough adds the slow stages, for which `make test` has no room in its hour.
	thorough bool
)

func TestMain(m *testing.M) {
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, "the end-to-end tests cannot run:", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func prepare() (err error) {
	if err := lab.Require(); err != nil {
		return err
	}
	if seedBinary, err = filepath.Abs("../../bin/sealer-seed"); err == nil {
		_, err = os.Stat(seedBinary)
	}
	if err != nil {
		return fmt.Errorf("%w; run `make build`", err)
	}
	if version := os.Getenv("KUBERNETES"); version != "" {
		kubernetes = version
	}
	sealerHome = os.Getenv("SEALER_HOME")
	if sealerHome == "" {
		sealerHome = filepath.Join(os.Getenv("HOME"), ".sealer")
	}
	if labStore, err = image.Open(filepath.Join(sealerHome, "store")); err == nil {
		labImage, err = labStore.Resolve("kubernetes:" + kubernetes)
	}
	if err != nil {
		return fmt.Errorf("%w; run `make image`", err)
	}
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// waitLimit only bounds a test that hangs; `make bench` measures how long things take.
const waitLimit = 5 * time.Minute

// eventually waits for a state that the cluster is to reach by itself.
func eventually(t *testing.T, what string, reached func() error) {
	t.Helper()
	giveUp := time.Now().Add(waitLimit)
	for err := reached(); err != nil; err = reached() {
		if time.Now().After(giveUp) {
			t.Fatalf("%s: not within %s: %v", what, waitLimit, err)
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// stage runs a part of a test on whose outcome the later parts build.
func stage(t *testing.T, name string, run func(*testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
