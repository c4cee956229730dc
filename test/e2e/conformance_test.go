//go:build e2e && conformance

package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/test/e2e/conformance"
	"github.com/sealer-seed/sealer/test/lab/materials"
)

// sideBySide is how many conformance tests two cores carry. Most of a test is waiting.
const sideBySide = 8

// needsWhatTheLabLacks reports whether a test has failed only for want of an image of upstream's. One has read a file from its image
// volume, and then wants that image to be Alpine Linux. The other was refused its write, and wants that said in BusyBox's words.
func needsWhatTheLabLacks(o conformance.Outcome) bool {
	for test, message := range map[string]string{
		"ImageVolume should succeed with pod and pull policy of Always":   "Alpine Linux",
		"read only busybox container should not write to root filesystem": "/bin/sh: line 1: /file: Read-only file system",
	} {
		if strings.Contains(o.Name, test) && strings.Contains(o.Message, message) {
			return true
		}
	}
	return false
}

// TestConformance runs those of upstream's conformance tests that have not passed yet and that make's FOCUS matches.
func TestConformance(t *testing.T) {
	focus, err := regexp.Compile(os.Getenv("SEALER_TEST_FOCUS"))
	check(t, err)
	dir, err := filepath.Abs("../../bin/conformance/" + kubernetes)
	check(t, err)
	check(t, os.MkdirAll(dir, 0o755))
	record, err := conformance.OpenRecord(filepath.Join(dir, "outcomes.jsonl"))
	check(t, err)
	defer record.Close()

	set := gather(t, kubernetes)
	built, err := set.GatherConformance(t.Context())
	check(t, err)
	suite := conformance.Suite{Program: built.Program, Dir: dir}
	all, err := suite.List(t.Context())
	check(t, err)
	due := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return record.HasPassed(name) || needsWhatTheLabLacks(record.Newest(name)) || !focus.MatchString(name)
	})

	if len(due) > 0 {
		s := newSite(t, "conformance", 1, 2)
		s.installForConformance(t, set, built.Images)
		s.write(t, "kubeconfig", s.seed(t, "kubeconfig").stdout)
		s.write(t, "registries.yaml", "gcEtcdRegistry: "+materials.TestImageRegistry)
		suite.Env = append(s.env, "KUBE_TEST_REPO_LIST="+filepath.Join(s.dir, "registries.yaml"))
		suite.Args = []string{
			"--kubeconfig",
			filepath.Join(s.dir, "kubeconfig"),
			"--kubectl-path",
			set.Binaries["kubectl"].Path,
			"--disable-log-dump",
		}
		build := strings.Fields(s.seed(t, "version").stdout)[1]
		parallel, serial := conformance.Batches(due)
		runBatches(t, suite, record, build, parallel, sideBySide)
		runBatches(t, suite, record, build, serial, 1)
		s.awaitReady(t)
	}
	summarize(t, record, all)
}

// installForConformance has the product carry the tests' images to the hosts, as it would a user's.
func (s *site) installForConformance(t *testing.T, set *materials.Set, images []string) {
	upstream := s.useMirror(t, set)
	s.ownStore(t)
	build := append([]string{"build"}, upstream.BuildArgs()...)
	for _, name := range images {
		build = append(build, "--extra-image", name)
	}
	s.seed(t, build...)
	s.declare(t)
	s.seed(t, apply...)
}

func runBatches(t *testing.T, suite conformance.Suite, record *conformance.Record, build string, batches [][]string, atOnce int) {
	var runs errgroup.Group
	runs.SetLimit(atOnce)
	for _, batch := range batches {
		runs.Go(func() error {
			outcomes, err := suite.Run(t.Context(), batch)
			for _, o := range outcomes {
				o.Build = build
				if err := record.Add(o); err != nil {
					return err
				}
				if o.State == conformance.Passed || needsWhatTheLabLacks(o) {
					t.Logf("%s in %d s: %s", o.State, o.Seconds, o.Name)
				} else {
					t.Errorf("%s: %s\n%.600s\nsee %s", o.State, o.Name, o.Message, o.Log)
				}
			}
			return err
		})
	}
	check(t, runs.Wait())
}

// summarize also counts the tests that passed only on a later run, so that resuming hides no failure.
func summarize(t *testing.T, record *conformance.Record, all []string) {
	passedOn, notRun, failing, failedBefore := map[string]int{}, 0, 0, 0
	for _, name := range all {
		switch outcomes := record.Of(name); {
		case len(outcomes) == 0:
			notRun++
		case needsWhatTheLabLacks(record.Newest(name)):
			failing++
			t.Logf("fails for want of an image of upstream's: %s", name)
		case !record.HasPassed(name):
			failing++
			t.Logf("fails: %s", name)
		default:
			passedOn[record.Newest(name).Build]++
			if len(outcomes) > 1 {
				failedBefore++
				t.Logf("passed on run %d: %s", len(outcomes), name)
			}
		}
	}
	t.Logf(
		"of %d tests of conformance and NetworkPolicy, %d pass (%d of them after a failure), %d fail and %d have not run",
		len(all),
		len(all)-failing-notRun,
		failedBefore,
		failing,
		notRun,
	)
	for _, build := range slices.Sorted(maps.Keys(passedOn)) {
		t.Logf("%d passed on the build %s", passedOn[build], build)
	}
}
