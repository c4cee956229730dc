package plan

import (
	"testing"
)

func TestOnlyHarmlessCommandsRunAgain(t *testing.T) {
	for text, harmless := range map[string]bool{
		"kubectl apply -f a && kubectl apply -f b": true, "helm upgrade --install a ./a": true, clusterCheck: true,
		"helm install a": false, "kubectl apply -f a; rm -r /data": false, "kubectl apply -f a\nrm b": false, "kubectl apply -f $(mkfs /dev/sdb)": false,
	} {
		want(t, text, Command{Text: text}.Repeatable(), harmless)
	}
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s is %v, want %v", what, got, wanted)
	}
}
