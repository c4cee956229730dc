package cli_test

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/cli"
	"github.com/sealer-seed/sealer/packaging/release"
)

// secret is in every test's files, and no command may print it.
const secret = "s3cr3t-000123"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// laptop gives the test an empty home and working directory, and no ssh-agent or Docker engine.
func laptop(t *testing.T) {
	t.Chdir(t.TempDir())
	home := t.TempDir()
	for name, value := range map[string]string{
		"HOME": home, "USERPROFILE": home, "SEALER_HOME": filepath.Join(home, "sealer"),
		"SSH_AUTH_SOCK": "", "DOCKER_HOST": "unix://" + filepath.Join(home, "none"), "DOCKER_CERT_PATH": "",
		"SEALER_KUBERNETES_MIRROR": "", "SEALER_GITHUB_MIRROR": "", "SEALER_REGISTRY_MIRRORS": "",
		"SEALER_CA_FILE": "", "SEALER_PLAIN_HTTP": "", "DOCKER_CONFIG": filepath.Join(home, "docker"),
	} {
		t.Setenv(name, value)
	}
}

// clusterfile writes ./Clusterfile. The spec's lines start at line 6.
func clusterfile(t *testing.T, spec ...string) {
	const head = "apiVersion: sealer.aliyun.com/v1alpha1\nkind: Cluster\nmetadata: {name: prod}\nspec:\n  image: kubernetes:v1.34.3\n  "
	check(t, os.WriteFile("Clusterfile", []byte(head+strings.Join(spec, "\n  ")+"\n"), 0o600))
}

// rudeHost is an address that hangs up on each caller, and counts them.
func rudeHost(t *testing.T) (address string, calls *atomic.Int64) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	calls = new(atomic.Int64)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			calls.Add(1)
			conn.Close()
		}
	}()
	return l.Addr().String(), calls
}

// seed runs a command whose input is a pipe that holds the cluster's name.
func seed(t *testing.T, wantCode int, line string) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	code := cli.Execute(strings.Split(line, " "), strings.NewReader("prod\n"), &out, &errOut)
	stdout, stderr = out.String(), errOut.String()
	if code != wantCode || (code != 0 && stdout != "") || strings.Contains(stdout+stderr, secret) {
		t.Errorf("%s: exit %d, want %d, no secret, and no result after a failure\nstdout: %s\nstderr: %s", line, code, wantCode, stdout, stderr)
	}
	return stdout, stderr
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func wantJSON(t *testing.T, gotText, wantText string) {
	t.Helper()
	var got, want any
	check(t, json.Unmarshal([]byte(gotText), &got))
	check(t, json.Unmarshal([]byte(wantText), &want))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %s, want %s", gotText, wantText)
	}
}

func TestVersion(t *testing.T) {
	want := "sealer-seed " + release.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH + "\n"
	if stdout, stderr := seed(t, 0, "version"); stdout != want || stderr != "" {
		t.Errorf("got %q and %q, want %q", stdout, stderr, want)
	}
}

func TestUsageErrorsExit2(t *testing.T) {
	laptop(t)
	clusterfile(t, "provider: CONTAINER", "masters: {count: 1}")
	for line, want := range map[string]string{
		"aply":                      "apply",
		"version extra":             "see `sealer-seed version --help`",
		"apply --bogus":             "see `sealer-seed apply --help`",
		"validate -f":               "needs an argument",
		"validate -f missing":       "name the file with -f",
		"validate -f .":             "read .",
		"validate -o yaml":          "use text or json",
		"apply --timeout soon":      "invalid duration",
		"apply --timeout 0":         "--timeout must be positive",
		"apply --until join":        "--until takes only fetch",
		"build":                     "give a version with --kubernetes",
		"build --kubernetes latest": "latest",
		"save k8s:1":                `"output" not set`,
		"save k8s:1 -o -":           "-o takes the path of a file",
		"tag k8s:1":                 "accepts 2 arg(s)",
		"tag k8s:1 Not/A!Name":      "is not an image name",
		"rmi":                       "at least 1",
		"push k8s:1":                "names no registry",
		"pull 127.0.0.1:1/k8s:1 --ca-file Clusterfile": "holds no certificate",
		"login 127.0.0.1:1 -u me":                      "--password-stdin",
		"login me:" + secret + "@127.0.0.1:1 -u me":    "host[:port]",
	} {
		_, stderr := seed(t, 2, line)
		wantIn(t, stderr, "error: ", want)
	}
}

func TestHelpShowsNoCredentialOfTheEnvironment(t *testing.T) {
	laptop(t)
	t.Setenv("SEALER_KUBERNETES_MIRROR", "https://me:"+secret+"@127.0.0.1")
	stdout, _ := seed(t, 0, "build --help")
	wantIn(t, stdout, "$SEALER_KUBERNETES_MIRROR")
}

func TestFailedWorkExits1(t *testing.T) {
	laptop(t)
	clusterfile(t, "provider: CONTAINER", "ssh: {passwd: "+secret+"}", "masters: {count: 1}")
	for _, line := range []string{"delete --yes", "status", "kubeconfig"} {
		_, stderr := seed(t, 1, line)
		wantIn(t, stderr, "Docker engine", "DOCKER_HOST")
	}
}

func TestTheShellCompletesHostsAndValues(t *testing.T) {
	laptop(t)
	clusterfile(t, "masters: {ipList: [192.0.2.1]}")
	for line, want := range map[string]string{"__complete logs 19": "192.0.2.1\tmaster", "__complete status -o j": "json", "completion bash": "__start_sealer-seed"} {
		stdout, _ := seed(t, 0, line)
		wantIn(t, stdout, want)
	}
}
