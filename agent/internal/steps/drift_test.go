package steps

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// bubble runs a test in virtual time, on a host that is installed.
func bubble(t *testing.T, name string, test func(*node)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(installed(t, name)) })
}

// unkept starts the paths of the files that no step puts back.
var unkept = []string{
	// These are data or state, of which a loss is handled elsewhere.
	"/var/lib/etcd/", journalPath, plan.MountsFile,
	// kubeadm reads these, and they are written again before it next runs.
	plan.PatchesDir, kubeletConfig,
	// The node services write this one.
	podNetworkConflist,
	// These are checked only as a whole.
	iptablesRoot + "/", plan.RootfsDir("test") + "/",
}

func TestEveryFileOfOursComesBack(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		everySetting(&n.spec)
		n.replan(false)
		want := n.converge().describe()
		modes := map[string]fs.FileMode{}
		n.Walk(func(path string, mode fs.FileMode) {
			skipped := slices.ContainsFunc(unkept, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
			if !mode.IsDir() && !skipped && n.agent.Host.Owns(path) {
				modes[path] = mode
			}
		})
		if len(modes) < 60 {
			n.t.Fatalf("found only %v", modes)
		}
		for path, mode := range modes {
			faults := map[string]func(*node){"deleted": func(d *node) { d.Delete(path) }}
			if mode.IsRegular() {
				faults["emptied"] = func(d *node) { d.Put(path, "") }
			}
			for fault, damage := range faults {
				d := n.clone()
				// The node services' file is rebuilt from what the agent remembers of it.
				must(n.t, d.pass(*d.step(plan.ServeMirror)))
				damage(d)
				if err := d.try(d.plan.Steps...); err != nil || len(d.asked) == 0 {
					n.t.Errorf("%s %s: asked for %q, and got %v", path, fault, d.asked, err)
				} else if got := d.describe(); got != want || len(d.Outdated()) > 0 {
					n.t.Errorf("%s %s: services have not read %v; the machine: %s", path, fault, d.Outdated(), cmp.Diff(want, got))
				}
				d.Discard()
			}
		}
	})
}

func TestWhatHasStoppedOrGoneIsRepaired(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		want := n.describe()
		for repair, drift := range map[string]func(*node){
			"start kubelet.service":             func(d *node) { delete(d.Units, units.Kubelet.Name) },
			"start containerd.service":          func(d *node) { delete(d.Units, units.Containerd.Name) },
			"start sealer-node.service":         func(d *node) { delete(d.Units, units.Node.Name) },
			"pull the missing container images": func(d *node) { clear(d.Images) },
			"set net.ipv4.ip_forward":           func(d *node) { d.Put("/proc/sys/net/ipv4/ip_forward", "0\n") },
			"load overlay":                      func(d *node) { d.Delete("/sys/module/overlay") },
			"copy registry.k8s.io/kube-proxy":   func(d *node) { d.Delete(iptablesRoot) },
		} {
			d := n.clone()
			drift(d)
			if got := d.converge().describe(); len(d.asked) != 1 || !strings.HasPrefix(d.asked[0], repair) || got != want {
				n.t.Errorf("want only %q, and asked for %q; the machine: %s", repair, d.asked, cmp.Diff(want, got))
			}
		}
	})
}

func TestPodsOfAnOldSubnetAreRestarted(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		n.Pods["default/old"], n.Pods["default/new"] = hosttest.Pod{IP: "100.64.1.5"}, hosttest.Pod{IP: "100.64.7.5"}
		n.Pods["default/on-the-host"] = hosttest.Pod{}
		n.Put(podNetworkConflist, strings.ReplaceAll(n.Text(podNetworkConflist), hosttest.PodSubnet, "100.64.7.0/24"))
		n.converge().wantChanges("stop the pod", "default/old")
	})
}

func TestAHostWithoutItsDiskWritesNothing(t *testing.T) {
	bubble(t, "m1", func(n *node) {
		n.Disks = []string{"/var/lib/etcd"}
		n.converge().restartAgent()
		n.Disks = nil
		n.Delete("/var/lib/etcd/member")
		_ = n.wantError("check-mounts: the disk that held /var/lib/etcd is not mounted")
		if len(n.Changes) > 0 {
			n.t.Errorf("did %q", n.Changes)
		}
	})
}

func TestTheMirrorMovesToTLSWithNoRepair(t *testing.T) {
	bubble(t, "w1", func(n *node) {
		const plain = "[host.\"http://127.0.0.1:6445\"]\ncapabilities = [\"pull\", \"resolve\"]\n"
		path := filepath.Join(registryHostsDir, "registry.k8s.io", "hosts.toml")
		secure := n.Text(path)
		n.refusal = errors.New("repairs are off")
		for _, c := range []struct {
			before, after string
			paused        bool
			err           error
		}{{plain, secure, false, nil}, {plain, plain, true, nil}, {"edited", "edited", false, n.refusal}} {
			n.Put(path, c.before)
			n.plan.Paused = c.paused
			if err := n.pass(n.plan.Steps...); n.Text(path) != c.after || !errors.Is(err, c.err) {
				n.t.Errorf("%+v: got %q, %v", c, n.Text(path), err)
			}
		}
	})
}
