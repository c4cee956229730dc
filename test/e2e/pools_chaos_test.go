//go:build e2e && chaos

package e2e

import "testing"

// TestChaosPools has files and containerd's settings fail and drift, and takes a runtime away from under its pod.
func TestChaosPools(t *testing.T) {
	s := newPooledSite(t, "badpool")
	master, worker := s.masters[0], s.workers[0]
	s.seed(t, apply...)
	s.runWrappedPod(t)

	stage(t, "a file that the API server refuses is rolled back", func(t *testing.T) {
		s.write(t, "tokens.csv", "too few columns\n")
		s.expect(t, 1, apply, "it is back on its old settings", "must have at least 3 columns")
		s.wantUser(t, "first-token", "ann")
		s.write(t, "tokens.csv", "first-token,ann,1\n")
	})
	stage(t, "settings that only the CRI plugin refuses are rolled back", func(t *testing.T) {
		s.edit(t, s.markedPool("[plugins.'io.containerd.grpc.v1.cri'.containerd]\ndefault_runtime_name = 'none'\n"))
		s.expect(t, 1, apply, "it is back on its old settings", "default_runtime_name")
		s.change(t, s.markedPool(""))
	})
	stage(t, "an edited file is put back, and its pod restarts", func(t *testing.T) {
		pid := sh(t, master, "pgrep -x kube-apiserver; echo edited >"+tokensFile)
		holds(t, master, `now=$(pgrep -x kube-apiserver); test "$now" != "$1" && grep -q first-token "/proc/$now/root$2"`, pid, tokensFile)
		s.awaitReady(t)
	})
	stage(t, "a runtime's binary goes after its last pod", func(t *testing.T) {
		// The kubelet keeps its settings, since at a restart it would end the pod, whose Node has lost the runtime's label.
		s.edit(t, "pools: [{name: marked, hosts: ["+addresses(s.workers)+"], kubelet: {config: {maxPods: 55}}}]")
		s.expect(t, 2, apply, "the RuntimeClass marking", "add --prune")
		s.seed(t, prune...)
		sh(t, worker, "test -x /opt/site/marking-runc")
		wantOutput(t, master, "kubectl get runtimeclass -o name; kubectl delete pod wrapped -o name", "pod/wrapped")
		holds(t, worker, "test ! -e /opt/site/marking-runc")
	})
}
