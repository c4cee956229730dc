//go:build e2e && bench

package e2e

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// newPayload lays out the lab's image as a person would carry it: programs, and one tar as `docker save` writes it.
func newPayload(t *testing.T) string {
	payload, layers := filepath.Join(t.TempDir(), "payload"), t.TempDir()
	create := func(path string, fill func(io.Writer) error) {
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
		check(t, err)
		check(t, errors.Join(fill(file), file.Close()))
	}
	for _, f := range labImage.Files("amd64") {
		dir := map[bool]string{false: "bin", true: "cni"}[f.Component == image.CNI]
		create(filepath.Join(payload, dir, f.Name), func(w io.Writer) error { return labStore.Extract(f, w) })
	}
	var manifest []map[string]any
	for _, c := range labImage.Containers("amd64", plan.Master) {
		var names []string
		for i, b := range c.Blobs[1:] {
			names = append(names, strings.TrimPrefix(string(b.Digest), "sha256:"))
			blob, err := labStore.OpenBlob(b.Digest)
			check(t, err)
			var content io.Reader = blob
			if isLayer := i > 0; isLayer {
				content, err = decompressed(blob, c.Extra)
				check(t, err)
			}
			create(filepath.Join(layers, names[i]), func(w io.Writer) error {
				_, err := io.Copy(w, content)
				return errors.Join(err, blob.Close())
			})
		}
		manifest = append(manifest, map[string]any{"RepoTags": []string{c.Reference}, "Config": names[0], "Layers": names[1:]})
	}
	create(filepath.Join(layers, "manifest.json"), func(w io.Writer) error { return json.NewEncoder(w).Encode(manifest) })
	local(t, "sh", "-c", `cd "$1" && tar -cf "$2" *`, "sh", layers, filepath.Join(payload, "images.tar"))
	return payload
}

func decompressed(layer io.Reader, asPublished bool) (io.Reader, error) {
	if asPublished {
		return gzip.NewReader(layer)
	}
	return zstd.NewReader(layer, zstd.WithDecoderConcurrency(1))
}

func (s *site) allowScp(t *testing.T) {
	key := filepath.Join(s.dir, "scp-key")
	local(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	for _, h := range s.hosts() {
		sh(t, h, `cd "/home/$1"; mkdir .ssh; echo "$2" >.ssh/authorized_keys; chmod 777 /var/spool`, lab.User, local(t, "cat", key+".pub"))
	}
}

// scp copies into /var/spool, which is on the same disk as the agents' stores.
func (s *site) scp(t *testing.T, path string, to *lab.Host) error {
	output, err := exec.CommandContext(t.Context(), "scp", "-F/dev/null", "-rpq", "-i", filepath.Join(s.dir, "scp-key"), "-c", "aes128-gcm@openssh.com",
		"-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oBatchMode=yes", path, lab.User+"@"+to.IP.String()+":/var/spool").
		CombinedOutput()
	if err != nil {
		return fmt.Errorf("scp to %s: %w: %s", to.Name, err, output)
	}
	return nil
}

// prepareByHand takes the pause image's tag and the host's address.
const prepareByHand = `cd /var/spool/payload
mkdir -p /opt/cni/bin /etc/cni/net.d /etc/containerd
cp bin/* /usr/local/bin; cp cni/* /opt/cni/bin
echo "nameserver $2" >/etc/resolv.pods
echo 1 >/proc/sys/net/ipv4/ip_forward; echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:$1"
restrict_oom_score_adj = true
containerd.runtimes.runc = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}}
END
cat >/etc/systemd/system/kubelet.service <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
END
systemctl daemon-reload
systemd-run --quiet --unit containerd -p Type=notify -p Delegate=yes /usr/local/bin/containerd
ctr -n k8s.io images import images.tar`

const (
	joinToken      = "abcdef.0123456789abcdef"
	certificateKey = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	// initByHand takes the versions of Kubernetes, etcd and CoreDNS, and the host's address.
	initByHand = `cat >/root/init.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: ` + joinToken + `}]
certificateKey: "` + certificateKey + `"
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $1
etcd: {local: {imageTag: $2}}
dns: {imageTag: $3}
controlPlaneEndpoint: $4
networking: {podSubnet: 100.64.0.0/16}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
failCgroupV1: false
resolvConf: /etc/resolv.pods
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
END
kubeadm init --config /root/init.yaml --upload-certs --ignore-preflight-errors all 2>&1`
	joinByHand = `kubeadm join --token ` + joinToken + ` --discovery-token-unsafe-skip-ca-verification --ignore-preflight-errors all "$@" 2>&1`
	// routeByHand is the cheapest pod network. It takes the host's number, and every host's address.
	routeByHand = `own=$1 n=0; shift
for ip; do [ $n = $own ] || ip route add 100.64.$n.0/24 via $ip; n=$((n+1)); done
echo '{"cniVersion":"1.0.0","name":"pods","plugins":[{"type":"bridge","isDefaultGateway":true,"ipam":{"type":"host-local","subnet":"100.64.'$own'.0/24"}}]}' >/etc/cni/net.d/pods.conflist`
	dnsAnswers = `printf 'nameserver 10.96.0.10\noptions timeout:1 attempts:1\n' >/etc/resolv.cluster
unshare --mount sh -c 'mount --bind /etc/resolv.cluster /etc/resolv.conf && getent hosts kubernetes.default.svc.cluster.local.'`
)

// installByHand is the baseline: scp to all hosts at once, then kubeadm on one after another.
// It returns when every Node is Ready and DNS answers.
func (s *site) installByHand(t *testing.T, payload string) {
	first := s.masters[0]
	var preparing errgroup.Group
	var ips []string
	for _, h := range s.hosts() {
		ips = append(ips, h.IP.String())
		preparing.Go(func() error {
			err := s.scp(t, payload, h)
			if err == nil {
				_, err = on(t, h, prepareByHand, labImage.PauseTag, h.IP.String())
			}
			return err
		})
	}
	t.Logf("copy and import: %.0f s", seconds(func() { check(t, preparing.Wait()) }))
	endpoint := first.IP.String() + ":6443"
	t.Logf("masters: %.0f s", seconds(func() {
		sh(t, first, initByHand, labImage.Kubernetes, labImage.EtcdTag, labImage.CoreDNSTag, endpoint)
		for _, h := range s.masters[1:] {
			sh(t, h, joinByHand, endpoint, "--control-plane", "--certificate-key", certificateKey)
		}
	}))
	for _, h := range s.workers {
		sh(t, h, joinByHand, endpoint)
	}
	// CoreDNS would lose most of a minute if it started before kube-proxy had written its rules.
	for i, h := range s.hosts() {
		holds(t, h, "iptables-save -t nat | grep -q default/kubernetes")
		sh(t, h, routeByHand, append([]string{fmt.Sprint(i)}, ips...)...)
	}
	sh(t, first, "kubectl wait --for condition=Ready --timeout 5m nodes --all")
	holds(t, first, dnsAnswers)
}
