package cli_test

import (
	"os"
	"testing"
)

func TestDiagnosisRefusesBadFlagsBeforeAnyLogin(t *testing.T) {
	laptop(t)
	address, calls := rudeHost(t)
	clusterfile(t, "masters: {ipList: ['"+address+"']}", "ssh: {passwd: "+secret+"}")
	for _, line := range []string{
		"logs", "logs other", "logs 127.0.0.1 --unit sshd", "logs 127.0.0.1 --unit kubelet --step x", "logs 127.0.0.1 -n -1",
		"events other", "events --since -1h", "report -o Clusterfile", "report -o -", "tunnel --listen 6443", "kubeconfig --server 6443",
	} {
		seed(t, 2, line)
	}
	if n := calls.Load(); n > 0 {
		t.Errorf("the host was called %d times", n)
	}
}

func TestAFailedReportLeavesNoFile(t *testing.T) {
	laptop(t)
	address, calls := rudeHost(t)
	clusterfile(t, "masters: {ipList: ['"+address+"']}", "ssh: {passwd: "+secret+"}")
	seed(t, 1, "report -o r.tar.gz")
	if calls.Load() == 0 {
		t.Error("it failed before it called the host")
	}
	if _, err := os.Stat("r.tar.gz"); err == nil {
		t.Error("a report that failed left a file")
	}
}
