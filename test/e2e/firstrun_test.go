//go:build e2e

package e2e

import (
	"bytes"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// A containerd as a distribution sets it up: its own paths and pause image, and the cgroupfs driver.
const theirContainerd = `
mkdir -p /etc/containerd /etc/cni/net.d
cat >/etc/containerd/config.toml <<END
version = 2
$1
[plugins."io.containerd.grpc.v1.cri"]
restrict_oom_score_adj = true
sandbox_image = "registry.k8s.io/pause:3.6"
cni.bin_dir = "/usr/lib/cni"
END
cat >/etc/systemd/system/containerd.service <<END
[Service]
Type=notify
ExecStart=/usr/bin/containerd
Delegate=yes
KillMode=process
[Install]
WantedBy=multi-user.target
END
systemctl daemon-reload && systemctl enable containerd && systemctl restart containerd`

func installTheirContainerd(t *testing.T, h *lab.Host, firstLine string) {
	t.Helper()
	for _, program := range labImage.Files(runtime.GOARCH) {
		if program.Component != image.Runtime {
			continue
		}
		var content bytes.Buffer
		check(t, labStore.Extract(program, &content))
		_, err := h.Exec(
			t.Context(),
			&content,
			"sh",
			"-ec",
			`rm -f "$1"; cat >"$1"; chmod +x "$1"`,
			"sh",
			filepath.Join("/usr/bin", program.Name),
		)
		check(t, err)
	}
	sh(t, h, theirContainerd, firstLine)
}

// TestFirstRun starts from an empty store, on one host that has a containerd already,
// what trips other installers, and a login full of shell syntax.
func TestFirstRun(t *testing.T) {
	runAs(t, &smallCluster)
	s := newSite(t, "first", 1, 0)
	host := s.masters[0]
	// Nothing runs metrics-server here, and it takes minutes to build. TestAddons runs the real one.
	set, metricsServer := gather(t, kubernetes), plan.AddonImages[plan.MetricsServer]
	set.Alias("library/busybox", strings.TrimPrefix(metricsServer, "registry.k8s.io/"))
	s.useMirror(t, set)
	s.ownStore(t)
	sh(t, host, layHazards, innerAddress, upstreamResolver)
	login, inner := s.loginWithShellText(t, host), "hostOverrides: [{address: "+host.IP.String()+", internalAddress: "+innerAddress+"}]"
	stage(t, "shell syntax is refused in all but logins and paths", s.refusesShellText)
	s.declare(t, login, inner)

	stage(t, "the image is built, and a containerd without CRI is refused", func(t *testing.T) {
		installTheirContainerd(t, host, `disabled_plugins = ["io.containerd.grpc.v1.cri"]`)
		s.expect(t, 1, apply, "building kubernetes:"+kubernetes, "CRI plugin off")
		s.expect(t, 0, []string{"images"}, "kubernetes:"+kubernetes)
		s.expect(t, 0, []string{"inspect", "kubernetes:" + kubernetes}, metricsServer)
	})
	installTheirContainerd(t, host, "")
	const theirs = `systemctl show -p InvocationID containerd; sha256sum /etc/containerd/* /usr/bin/containerd /etc/systemd/system/containerd.service`
	before := sh(t, host, theirs)

	stage(t, "--until fetch installs nothing", func(t *testing.T) {
		s.expect(t, 0, staging, "has its image on every host")
		wantOutput(t, host, "ls /usr/local/bin; systemctl is-active sealer-node kubelet || true", "sealer-agent\ninactive\ninactive")
	})
	stage(t, "the image does not fill the disk", func(t *testing.T) {
		sh(t, host, `cd /var/lib/sealer/store && mount -t tmpfs -o size=500m none partial && rm blobs/sha256/$(ls -S blobs/sha256 | head -1)`)
		s.expect(t, 1, staging, "/var/lib/sealer/store has 500 MiB free", "leaves 512 MiB for other programs")
		wantOutput(t, host, "cd /var/lib/sealer/store && ls partial && umount partial", "")
		s.expect(t, 0, staging, "has its image on every host")
	})
	stage(t, "--timeout ends the wait and not the work", func(t *testing.T) {
		// With its port blocked the API cannot answer, so the install is sure to outlast the wait.
		sh(t, host, `nft 'table ip block { chain in { type filter hook input priority 0; tcp dport 6443 reject; }; }'`)
		s.expect(t, 1, []string{"apply", "--timeout", "15s"}, "--timeout 15s has passed", host.IP.String())
		sh(t, host, "nft delete table ip block")
		s.awaitReady(t)
		wantOutput(
			t,
			host,
			`kubectl get nodes -o jsonpath='{.items[*]`+taints+`}'; ls /usr/local/bin | xargs`,
			"kubeadm kubectl kubelet sealer-agent",
		)
	})
	wantHazardsAvoided(t, host)
	stage(t, "delete leaves their containerd as it was", func(t *testing.T) {
		s.seed(t, "delete", "--yes")
		wantOutput(t, host, theirs, before)
		wantOutput(
			t,
			host,
			`ctr -n k8s.io containers list -q; ctr -n k8s.io images list -q; pgrep -l 'kube|etcd|shim|pause' || true; ls -A /usr/local/bin /etc/cni/net.d | grep -v : || true`,
			"",
		)
	})
	stage(t, "a failing step is explained, and plugin none installs no network", func(t *testing.T) {
		archive := shellText + ".tar"
		carried := s.saveWithOwnImages(t, archive)
		s.declare(t, login, "network: {plugin: none}", "image: "+strconv.Quote(archive))
		s.seed(t, staging...)
		// A drop-in is not ours to undo, so the step cannot repair this.
		sh(
			t,
			host,
			`mkdir /etc/systemd/system/sealer-node.service.d && printf '[Service]\nExecStartPre=/bin/sh -c "echo out of order; exit 3"\n' >/etc/systemd/system/sealer-node.service.d/break.conf`,
		)
		s.expect(
			t,
			1,
			apply,
			host.IP.String()+" (first-1): step serve-mirror failed",
			"command: systemctl",
			"out of order",
			"next: see `journalctl -u sealer-node`",
		)
		sh(t, host, "rm -r /etc/systemd/system/sealer-node.service.d && systemctl daemon-reload")
		s.expect(t, 0, apply, "once you add a pod network")
		wantOutput(t, host, "ls -A /etc/cni/net.d; ip -o link | grep -c flannel || true", "0")
		// Their containerd does not ask the mirror, so it must have been given the image under its index's digest.
		wantPodFrom(t, host, host, "index", carried["index"])
	})
	stage(t, "no text of the Clusterfile ran as shell", func(t *testing.T) { s.wantNoCanary(t, host) })
}
