//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

func (s *site) watchesInATerminal(t *testing.T) {
	for noColour, wantColour := range map[string]bool{"": true, "1": false} {
		cmd := exec.CommandContext(t.Context(), "script", "--quiet", "--command", `exec "$SEED" status --watch`, "/dev/null")
		cmd.Dir, cmd.Env = s.dir, append(slices.Clone(s.env), "SEED="+s.program, "SHELL=/bin/sh", "TERM=xterm", "NO_COLOR="+noColour)
		screen := started(t, cmd)("\x1b[J")
		wantIn(t, screen, "ready 2", "led by "+s.masters[0].IP.String())
		if strings.Contains(screen, "\x1b[32m") != wantColour {
			t.Errorf("with NO_COLOR=%s the terminal got %q", noColour, screen)
		}
	}
}

func (s *site) explainsARepair(t *testing.T) {
	const repair = "write /etc/modules-load.d/sealer.conf, as it is missing"
	worker := s.workers[0]
	readUntil := started(t, s.command(t, "logs", worker.IP.String(), "--follow", "-n", "1"))
	readUntil("\n")
	sh(t, worker, "rm /etc/modules-load.d/sealer.conf")
	readUntil(repair + " step=configure-kernel")
	s.seed(t, "pause")
	s.seed(t, "resume")
	for _, h := range s.hosts() {
		sh(t, h, "systemctl restart sealer-agent")
	}
	s.awaitReady(t)
	by := local(t, "id", "-un") + "@" + local(t, "uname", "-n")
	t.Log(
		s.expect(
			t,
			0,
			[]string{"events"},
			by+": applied generation 1",
			"create the cluster "+s.name,
			"the API answers",
			worker.IP.String()+": "+repair,
			by+": paused the cluster",
		).stdout,
	)
	var events []plan.Event
	check(t, json.Unmarshal([]byte(s.seed(t, "events", worker.IP.String(), "--since", "1h", "-o", "json").stdout), &events))
	if !slices.ContainsFunc(events, func(e plan.Event) bool { return e.Kind == plan.EventRepair && e.Text == repair }) ||
		slices.ContainsFunc(events, func(e plan.Event) bool { return e.Host != worker.IP.String() }) {
		t.Errorf("the worker's events are %+v", events)
	}
}

func (s *site) showsStepOutput(t *testing.T) {
	master := s.masters[0].IP.String()
	if log := s.expect(
		t,
		0,
		[]string{"logs", master, "--step", "write-control-plane"},
		"kubeadm: [certs]",
	).stdout; strings.Contains(
		log,
		"pull-images",
	) {
		t.Errorf("another step is in:\n%s", log)
	}
	if log := s.expect(t, 0, []string{"logs", master}, "said <b>${TOKEN}</b>").stdout; strings.ContainsAny(log, "\x1b\a") {
		t.Errorf("a script steers the terminal: %q", log)
	}
	s.expect(t, 0, []string{"logs", master, "--unit", "kubelet", "-n", "1"}, "kubelet")
	wantIn(t, sh(t, s.masters[0], "journalctl -o json -n 1 SEALER_STEP=start-kubelet"), `"SEALER_TOOK"`, `"PRIORITY":"6"`)
}

func (s *site) tunnels(t *testing.T) {
	master := s.masters[0]
	sh(t, master, `nft 'table ip closed { chain in { type filter hook input priority -1; iifname eth0 tcp dport != 22 reject; }; }'`)
	defer sh(t, master, "nft delete table ip closed")
	if conn, err := net.Dial("tcp", master.IP.String()+":6443"); err == nil {
		t.Fatal("the API is in reach without the tunnel:", conn.Close())
	}
	address := strings.TrimSpace(started(t, s.command(t, "tunnel", "--listen", "127.0.0.1:0"))("127.0.0.1:"))
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(s.seed(t, "kubeconfig", "--server", address).stdout))
	check(t, err)
	api := clientset.NewForConfigOrDie(config)
	wantReadyNodes(t, api, 2)
	sh(t, master, "systemctl restart sealer-agent")
	eventually(t, "the tunnel outlives the agent, and carries megabytes", func() error {
		description, err := api.RESTClient().Get().AbsPath("/openapi/v2").DoRaw(t.Context())
		if err == nil && (len(description) < 1<<20 || !json.Valid(description)) {
			t.Fatalf("%d bytes came, or they are damaged", len(description))
		}
		return err
	})
}

func (s *site) offersMetrics(t *testing.T) {
	master := s.masters[0]
	address := sh(t, master, `firewall-cmd -q --add-port=7448/tcp; ss -Hltn 'sport = 7448' | awk '{print $4}'`)
	sh(t, master, "rm /etc/modules-load.d/sealer.conf")
	eventually(t, "the metrics tell of quorum, a repair, certificates and a backup", func() error {
		response, err := http.Get("http://" + address + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		text := strings.ReplaceAll(string(body), `{cluster="`+s.name+`"}`, "")
		for _, want := range []string{"\nsealer_quorum 1", "\nsealer_repairs_total 1", "\nsealer_hosts_ready 2", `{certificate="`, "\nsealer_last_backup_timestamp_seconds "} {
			if !strings.Contains(text, want) {
				err = fmt.Errorf("%q is missing from:\n%s", want, text)
			}
		}
		return err
	})
}

func (s *site) reports(t *testing.T) {
	master := s.masters[0]
	// Programs that are not ours may log anything.
	sh(
		t,
		master,
		`printf 'leaked %s\n' "$@" >>"$(ls /var/log/pods/kube-system_etcd-*/*/*.log | head -1)"`,
		lab.Password,
		scriptSecret,
		registrySecret,
	)
	key := sh(t, master, "sed -n 2p /etc/kubernetes/pki/ca.key")
	unpacked := func() map[string]string {
		dir, files := t.TempDir(), map[string]string{}
		local(
			t,
			"tar",
			"-C",
			dir,
			"--strip-components=1",
			"-xf",
			filepath.Join(s.dir, strings.TrimSpace(s.seed(t, "report", "-o", filepath.Base(dir)+".tar.gz").stdout)),
		)
		check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(filepath.Join(dir, path))
			files[path] = string(data)
			if strings.Contains(files[path], "s3cret") || strings.Contains(files[path], lab.Password) || strings.Contains(files[path], key) {
				err = errors.New("a secret is in " + path)
			}
			return err
		}))
		return files
	}
	files, own := unpacked(), "hosts/"+master.IP.String()+"/"
	wantIn(
		t,
		files["report.html"],
		`control-plane critical"`,
		"await-api",
		"(seed)",
		`<td class="one">`+master.IP.String()+`<td class="number">`,
		"applied generation 1",
	)
	wantIn(t, files[own+"system-pods.log"], "leaked [removed]\nleaked [removed]\nleaked [removed]")
	wantIn(t, files[own+"sealer-agent.log"]+files[own+"system.txt"]+files["spec.json"], "step done", "Debian", "registry.example.com")

	for _, h := range s.hosts() {
		sh(t, h, "systemctl stop sealer-agent")
	}
	wantIn(t, unpacked()["report.html"], "no quorum", "This report lacks something", "await-api")
}
