//go:build linux

// Package conformance runs upstream's conformance tests a few at a time, and keeps each outcome, so that a run can stop and resume.
package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"sigs.k8s.io/yaml"
)

// Suite is upstream's e2e.test, aimed at a cluster.
type Suite struct {
	Program   string
	Args, Env []string
	// Dir takes the output of each run that has a failure.
	Dir string
}

// specReport is a part of Ginkgo's JSON report.
type specReport struct {
	ContainerHierarchyTexts    []string
	LeafNodeText, LeafNodeType string
	State                      string
	RunTime                    time.Duration
	Failure                    struct{ Message string }
}

func (r specReport) name() string {
	return strings.Join(append(r.ContainerHierarchyTexts, r.LeafNodeText), " ")
}

// List names every conformance test, and every test of NetworkPolicy that needs no SCTP, which the lab's kernel lacks.
// It checks the number of the first against upstream's own list.
func (s Suite) List(ctx context.Context) ([]string, error) {
	reports, _, err := s.run(ctx, "--ginkgo.dry-run", `--ginkgo.focus=\[Conformance\]`,
		`--ginkgo.focus=\[Feature:NetworkPolicy\]`, `--ginkgo.skip=\[Feature:SCTPConnectivity\]`)
	if err != nil {
		return nil, err
	}
	var names, ofPolicy []string
	for _, r := range reports {
		if r.LeafNodeType != "It" || r.State != Passed {
			continue
		}
		if strings.Contains(r.name(), "[Conformance]") {
			names = append(names, r.name())
		} else {
			ofPolicy = append(ofPolicy, r.name())
		}
	}
	if len(ofPolicy) == 0 {
		return nil, errors.New("e2e.test has no test with the tag [Feature:NetworkPolicy]")
	}
	text, err := exec.CommandContext(ctx, s.Program, "--list-conformance-tests").Output()
	if err != nil {
		return nil, err
	}
	var official []any
	if err := yaml.Unmarshal(text, &official); err != nil {
		return nil, err
	}
	if len(names) != len(official) {
		return nil, fmt.Errorf("e2e.test has %d conformance tests, and upstream lists %d", len(names), len(official))
	}
	return append(names, ofPolicy...), nil
}

// Run runs the named tests one after another.
func (s Suite) Run(ctx context.Context, names []string) ([]Outcome, error) {
	var focus []string
	outcomes := map[string]*Outcome{}
	for _, name := range names {
		focus = append(focus, "--ginkgo.focus="+regexp.QuoteMeta(name)+"$")
		outcomes[name] = &Outcome{Name: name}
	}
	reports, log, err := s.run(ctx, focus...)
	if err != nil {
		return nil, err
	}
	var all []Outcome
	clean := true
	for _, r := range reports {
		if o := outcomes[r.name()]; o != nil {
			o.State, o.Seconds, o.Message = r.State, int(r.RunTime.Seconds()), r.Failure.Message
			if o.State != Passed {
				o.Log, clean = log, false
			}
			all = append(all, *o)
		}
	}
	if len(all) != len(names) {
		return nil, fmt.Errorf("e2e.test reported on %d of %d tests; see %s", len(all), len(names), log)
	}
	if clean {
		return all, os.Remove(log)
	}
	return all, nil
}

// run returns Ginkgo's report, whether or not tests failed, and the file that holds the output.
func (s Suite) run(ctx context.Context, args ...string) (_ []specReport, log string, _ error) {
	output, err := os.CreateTemp(s.Dir, "e2e-*.log")
	if err != nil {
		return nil, "", err
	}
	defer output.Close()
	report := strings.TrimSuffix(output.Name(), filepath.Ext(output.Name())) + ".json"
	defer os.Remove(report)
	cmd := exec.CommandContext(
		ctx,
		s.Program,
		append([]string{"--ginkgo.no-color", "--ginkgo.silence-skips", "--ginkgo.json-report=" + report}, append(args, s.Args...)...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = s.Env, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	ran := cmd.Run()
	var suites []struct{ SpecReports []specReport }
	text, err := os.ReadFile(report)
	if err == nil {
		err = json.Unmarshal(text, &suites)
	}
	if err != nil || len(suites) != 1 {
		return nil, "", fmt.Errorf("e2e.test left no report; see %s: %w", output.Name(), errors.Join(ran, err))
	}
	return suites[0].SpecReports, output.Name(), nil
}
