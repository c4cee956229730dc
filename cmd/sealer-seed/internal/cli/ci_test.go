package cli_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/cli"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/plan"
	parser "github.com/sealer-seed/sealer/plan/clusterfile"
)

// piped runs a command with this input, and lets it print a result after a failure.
func piped(t *testing.T, wantCode int, input, line string) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	if code := cli.Execute(strings.Split(line, " "), strings.NewReader(input), &out, &errOut); code != wantCode {
		t.Errorf("%s: exit %d, want %d\nstdout: %s\nstderr: %s", line, code, wantCode, &out, &errOut)
	}
	return out.String(), errOut.String()
}

func fileFor(name, address string, more ...string) string {
	return fmt.Sprintf("apiVersion: sealer.aliyun.com/v1alpha1\nkind: Cluster\nmetadata: {name: %s}\nspec:\n  image: acme:1\n"+
		"  ssh: {passwd: password}\n  masters: {ipList: ['%s']}\n  %s\n", name, address, strings.Join(more, "\n  "))
}

// demo is a master whose committed spec is that of fileFor.
func demo(t *testing.T, ready bool, changes ...func(*fleettest.Daemon)) (address string) {
	h := fleettest.NewHost(t, plan.Master, "192.0.2.1")
	address = fmt.Sprint(h.Address, ":", h.SSH.Port)
	file, err := parser.Parse("", []byte(fileFor("demo", address)))
	check(t, err)
	entry := plan.Host{ID: h.Entry.ID, Role: plan.Master, Address: address, IP: netip.MustParseAddr("192.0.2.1"), NodeName: "m1"}
	h.Daemon.Spec = plan.Spec{
		Name: "demo", Image: plan.Image{Reference: "acme:1", Kubernetes: "v1.34.3"}, Network: file.Network, Settings: file.Settings,
		Agents: map[string]string{}, MastersSchedulable: file.MastersSchedulable, Hosts: []plan.Host{entry},
		Hardened: true, CheckCredentials: true, GracefulShutdown: true,
	}
	h.Daemon.Status = plan.Status{Ready: ready, Quorum: true, Settled: true, Generation: 4, Image: "acme:1", Hosts: []plan.HostStatus{
		{ID: entry.ID, Address: address, Roles: []plan.Role{plan.Master}, Ready: ready, Done: true, Kubernetes: "v1.34.3"},
	}}
	for _, change := range changes {
		change(h.Daemon)
	}
	h.Info.MemberList = fleettest.MemberListAt(4, entry)
	h.Replies(fleettest.Probed(h.Info), "")
	return address
}

func TestPlanTellsAPipelineWhatChanges(t *testing.T) {
	address := demo(t, true)
	laptop(t)
	same, changed := fileFor("demo", address), fileFor("demo", address, "backup: {retention: 3}", "env: [TOKEN="+secret+"]")
	stdout, _ := piped(t, 0, same, "plan -f - --exit-code -o json")
	wantJSON(t, stdout, `{"exitCode": 0, "cluster": "demo", "generation": 4, "changes": false, "needsPrune": false, "disrupts": false,
		"fields": [], "hosts": [], "drift": [], "unchecked": [], "lines": []}`)
	piped(t, 0, changed, "plan -f -")
	stdout, stderr := piped(t, 3, changed, "plan -f - --exit-code")
	wantIn(t, stdout, "cluster: backup.retention: 6 -> 3\n", "cluster: env.TOKEN: unset -> (hidden)\n")
	if stderr != "" {
		t.Errorf("changes are no error, and it says %q", stderr)
	}

	var document struct {
		ExitCode            int
		Changes, NeedsPrune bool
		Fields              json.RawMessage
	}
	const fields = `[{"path": "backup.retention", "old": 6, "new": 3}, {"path": "env.TOKEN", "old": null, "new": "(hidden)", "hidden": true}]`
	stdout, _ = piped(t, 3, changed, "plan -f - --exit-code -o json")
	check(t, json.Unmarshal([]byte(stdout), &document))
	wantJSON(t, string(document.Fields), fields)
	if document.ExitCode != 3 || !document.Changes || !document.NeedsPrune || strings.Contains(stdout, secret) {
		t.Error(stdout)
	}

	// What follows the file in the pipe is no answer to a question.
	stdout, _ = piped(t, 2, changed, "apply -f - --prune -o json")
	check(t, json.Unmarshal([]byte(stdout), &document))
	wantJSON(t, string(document.Fields), fields)
	wantIn(t, stdout, `"changed": false`, "with the Clusterfile on standard input, that needs --yes")
}

func TestPlanTellsAPipelineOfDrift(t *testing.T) {
	address := demo(t, true, func(d *fleettest.Daemon) {
		d.Drifted.Unchecked = []string{"a webhook is down"}
		d.Drifted.Drift = []plan.Drift{
			{Object: plan.Object{Kind: "Service", Namespace: "kube-system", Name: "kube-dns"}, Addon: "CoreDNS", Deleted: true},
			{Addon: "CoreDNS", Controller: "keda"},
		}
	})
	laptop(t)
	var document struct{ Drift, Unchecked json.RawMessage }
	stdout, _ := piped(t, 3, fileFor("demo", address), "plan -f - --exit-code -o json")
	check(t, json.Unmarshal([]byte(stdout), &document))
	wantJSON(t, string(document.Drift),
		`[{"object": {"kind": "Service", "namespace": "kube-system", "name": "kube-dns"}, "addon": "CoreDNS", "deleted": true}]`)
	wantJSON(t, string(document.Unchecked), `["a webhook is down"]`)
}

func TestPlanDoesNotPassAClusterThatItCouldNotCheck(t *testing.T) {
	const cause = "the API is away"
	for name, change := range map[string]func(*fleettest.Daemon){
		"the call fails":     func(d *fleettest.Daemon) { d.DriftErr = errors.New(cause) },
		"a look fails":       func(d *fleettest.Daemon) { d.Drifted.Unchecked = []string{cause} },
		"an addon is behind": func(d *fleettest.Daemon) { d.Drifted.Pending = []string{cause} },
	} {
		t.Run(name, func(t *testing.T) {
			file := fileFor("demo", demo(t, true, change))
			laptop(t)
			piped(t, 0, file, "plan -f -")
			stdout, stderr := piped(t, 1, file, "plan -f - --exit-code")
			wantIn(t, stderr, cause, "error: there may be changes")
			if stdout != "" {
				t.Errorf("it prints %q", stdout)
			}
			stdout, _ = piped(t, 1, file, "plan -f - --exit-code -o json")
			wantIn(t, stdout, `"exitCode": 1`, cause)
		})
	}
}

func TestEveryFailureGivesOneDocument(t *testing.T) {
	laptop(t)
	locked := fileFor("prod", lockedHost(t))
	for _, command := range []string{"plan", "check", "apply"} {
		for _, c := range []struct {
			code               int
			input, flags, want string
		}{
			{2, locked, "--bogus -f - -o json", "unknown flag"},
			{2, locked, "-ojson extra", "extra"},
			{2, locked, "-o json -f absent", "name the file with -f"},
			{2, locked, "-o json -f a -f b", "only status takes several"},
			{2, "", "--output=json -f -", "standard input is empty"},
			{2, locked + "  imgae: x\n", "-o json -f -", `"file": "<stdin>"`},
			{2, locked + "  env: [{name: A, fromEnv: SEALER_TEST_UNSET}]\n", "-o json -f -", "SEALER_TEST_UNSET is empty or not set"},
			{1, locked, "-o json -f -", "127.0.0.1"},
		} {
			stdout, stderr := piped(t, c.code, c.input, command+" "+c.flags)
			var document struct {
				ExitCode int
				Error    string
			}
			if err := json.Unmarshal([]byte(stdout), &document); err != nil || document.ExitCode != c.code || document.Error == "" {
				t.Errorf("%s %s prints %q: %v", command, c.flags, stdout, err)
			}
			wantIn(t, stdout, c.want)
			wantIn(t, stderr, "error: ")
		}
	}
	_, stderr := piped(t, 2, locked, "apply -f - --message "+strings.Repeat("x", plan.MaxMessageBytes+1))
	wantIn(t, stderr, "--message takes at most")
}

func TestStatusOfSeveralClusters(t *testing.T) {
	ready, unready := demo(t, true), demo(t, false)
	laptop(t)
	for name, text := range map[string]string{"a": fileFor("demo", ready), "b": fileFor("demo", unready), "c": fileFor("far", lockedHost(t))} {
		check(t, os.WriteFile(name, []byte(text), 0o600))
	}
	for line, code := range map[string]int{
		"-f a --exit-code": 0, "-f b": 0, "-f b --exit-code": 1, "-f b --exit-code -o json": 1, "-f a -f b": 0, "-f a -f b --exit-code": 1,
		"-f absent -f a": 2,
	} {
		stdout, _ := piped(t, code, "", "status "+line)
		wantIn(t, stdout, "ready")
	}
	for _, line := range []string{"-f a -f b --watch", "-f a --watch --exit-code", "-f - -f -"} {
		seed(t, 2, "status "+line)
	}

	stdout, _ := piped(t, 1, fileFor("demo", unready), "status -f c -f a -f -")
	wantIn(t, strings.Join(strings.Fields(stdout), " "), "DETAIL far unknown - - - - 127.0.0.1",
		"demo ready 1/1 v1.34.3 4 acme:1 demo not ready 0/1 v1.34.3 4 acme:1")
	var rows []struct {
		File, Name, Error string
		Status            *plan.Status
	}
	stdout, _ = piped(t, 1, "", "status -f c -f a -o json")
	check(t, json.Unmarshal([]byte(stdout), &rows))
	if len(rows) != 2 || rows[0].Name != "far" || rows[0].Error == "" || rows[0].Status != nil || rows[1].File != "a" ||
		!rows[1].Status.Ready {
		t.Error(stdout)
	}
}

func TestPathsOfAPipedFileAreInTheWorkingDirectory(t *testing.T) {
	address := demo(t, true)
	laptop(t)
	check(t, os.WriteFile("token", []byte(secret+"\n"), 0o600))
	stdout, _ := piped(t, 0, fileFor("demo", address, "env: [{name: TOKEN, fromFile: token}]"), "plan -f -")
	wantIn(t, stdout, "env.TOKEN: unset -> (hidden)")
}
