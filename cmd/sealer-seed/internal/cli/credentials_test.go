package cli_test

import (
	"io"
	"os"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/cli"
)

func TestALimitedKubeconfigTakesNoBuiltInIdentity(t *testing.T) {
	laptop(t)
	address, calls := rudeHost(t)
	clusterfile(t, "ssh: {passwd: "+secret+"}", "masters: {ipList: ['"+address+"']}")
	for _, who := range []string{
		"--user u --group system:masters", "--user u --group dev --group kubeadm:cluster-admins", "--user u --group sealer:pod-network",
		"--user system:kube-controller-manager", "--user kube-apiserver-kubelet-client",
	} {
		_, stderr := seed(t, 2, "kubeconfig "+who)
		wantIn(t, stderr, "RoleBinding")
	}
	if calls.Load() > 0 {
		t.Error("a host was called")
	}
}

func TestAFileOnStandardOutputIsForItsOwnerAlone(t *testing.T) {
	laptop(t)
	check(t, os.WriteFile("cluster.yml", []byte("nodes: [{address: 192.0.2.1, user: ops, role: [controlplane, etcd, worker]}]\n"), 0o600))
	file, err := os.Create("Clusterfile")
	check(t, err)
	defer file.Close()
	check(t, file.Chmod(0o644))
	code := cli.Execute([]string{"convert"}, nil, file, io.Discard)
	info, err := file.Stat()
	check(t, err)
	if code != 0 || info.Size() == 0 || info.Mode().Perm() != 0o600 {
		t.Errorf("exit %d, %d bytes, mode %s", code, info.Size(), info.Mode())
	}
}
