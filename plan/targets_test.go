package plan

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatACommandApplies(t *testing.T) {
	for text, wanted := range map[string]string{
		"kubectl apply -f './a b' --server-side -f=m/${App},c":                  "default  [./a b m/web c] false",
		"kubectl apply -R -n acme -f d && kubectl wait --all pod;":              "acme  [d] true",
		"helm upgrade --install shop ./shop":                                    "default shop [] false",
		"helm upgrade --set a=$Unset -i $App ./c --namespace=acme --timeout 5m": "acme web [] false",
		"kubectl apply -nacme -Rf d --validate=strict":                          "acme  [d] true",
		clusterCheck: "",

		"helm upgrade -if values.yaml a b": "unknown", "helm upgrade -- a b": "unknown", "helm upgrade a b --help": "unknown",

		"bash install.sh": "unknown", "kubectl apply -k d": "unknown", "kubectl apply -f https://a.test/b": "unknown", "kubectl apply -f d -l a=b": "unknown",
		"kubectl apply -f $Unset": "unknown", "helm upgrade a b # comment": "unknown", "helm upgrade a b --kube-context other": "unknown", "helm upgrade a b --set 'c;helm upgrade d'": "unknown",
	} {
		targets, known := Command{Text: text, Env: map[string]string{"App": "web"}}.Targets()
		var got []string
		for _, target := range targets {
			got = append(got, fmt.Sprintf("%s %s %v %v", target.Namespace, target.Release, target.Files, target.Recursive))
		}
		if !known {
			got = []string{"unknown"}
		}
		want(t, text, strings.Join(got, "; "), wanted)
	}
}
