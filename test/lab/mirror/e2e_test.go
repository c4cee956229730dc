//go:build e2e

package mirror

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/test/lab/materials"
)

func startMirror(t *testing.T) *Mirror {
	t.Helper()
	m, err := Start(t.Context(), materials.Kubernetes)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

// unpack returns the root file system of an image.
func unpack(t *testing.T, m *Mirror, repository string) string {
	t.Helper()
	root := t.TempDir()
	if err := os.Chmod(root, 0o755); err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(m.sets[0].Images, func(i materials.Image) bool { return i.Repository == repository })
	for _, layer := range m.sets[0].Images[i].Layers {
		if out, err := exec.Command("tar", "--xattrs", "--xattrs-include=*", "-xzf", layer.Path, "-C", root).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	return root
}

// contained is a command with root as its file system, and an empty network of its own.
func contained(t *testing.T, root string, argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Cloneflags: syscall.CLONE_NEWNET}
	return cmd
}

func TestImagesRunThePinnedVersions(t *testing.T) {
	m := startMirror(t)
	pins, err := source.Requirements(source.BuildOptions{Kubernetes: materials.Kubernetes})
	if err != nil {
		t.Fatal(err)
	}
	for repository, wants := range map[string]map[string]string{
		"kube-apiserver":          {"/usr/local/bin/kube-apiserver --version": pins.Kubernetes},
		"kube-controller-manager": {"/usr/local/bin/kube-controller-manager --version": pins.Kubernetes},
		"kube-scheduler":          {"/usr/local/bin/kube-scheduler --version": pins.Kubernetes},
		"etcd":                    {"/usr/local/bin/etcd --version": "etcd Version: " + strings.TrimSuffix(pins.EtcdTag, "-0")},
		"coredns/coredns":         {"/coredns -version": "CoreDNS-" + pins.CoreDNSTag[1:]},
		"library/busybox":         {"/bin/sh -c hostname>/tmp/name&&ls": "tmp", "/bin/busybox --list": "nslookup"},
		"kube-proxy": {
			"/usr/local/bin/kube-proxy --version":    pins.Kubernetes,
			"/usr/sbin/iptables --version":           "nf_tables",
			"/usr/sbin/iptables -m statistic --help": "--probability",
			"/usr/sbin/ip6tables-restore --version":  "nf_tables",
			"/usr/sbin/nft --version":                "nftables v",
			"/usr/sbin/conntrack --version":          "conntrack v",
			"/usr/sbin/ipset help":                   "ipset v",
		},
	} {
		t.Run(repository, func(t *testing.T) {
			root := unpack(t, m, repository)
			for command, want := range wants {
				out, err := contained(t, root, strings.Fields(command)...).CombinedOutput()
				if err != nil || !strings.Contains(string(out), want) {
					t.Errorf("%s: %v: got %q, want %q in it", command, err, out, want)
				}
			}
		})
	}
}

func TestCoreDNSBindsPort53WithoutRoot(t *testing.T) {
	root := unpack(t, startMirror(t), "coredns/coredns")
	if err := os.WriteFile(filepath.Join(root, "Corefile"), []byte(".:53 {\nerrors\ncache 30\n}\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := contained(t, root, "/coredns", "-conf", "/Corefile")
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 65532, Gid: 65532}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	// CoreDNS prints its version once it listens.
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "CoreDNS-") {
			return
		}
		t.Log(lines.Text())
	}
	t.Error("CoreDNS did not start")
}
