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

func TestTheFirstReleasesAppsKeepTheirNamesAndDirectory(t *testing.T) {
	first := Spec{
		Name:  "c",
		Image: Image{Product: Product{Apps: map[string]App{"a": {Commands: []string{"bash ./a.sh"}}}, Launch: []string{"a"}}},
	}
	rebuilt := first
	rebuilt.Image.Product.Apps = map[string]App{"a": {Commands: []string{"bash application/apps/a/a.sh"}}}
	rebuilt.Image.Product.WorkDirs = map[string]string{"a": "."}
	check := func(name string) {
		t.Helper()
		want(t, "the name in the first release's image", first.Commands()[0].Name, name)
		want(t, "the name in a rebuilt one", rebuilt.Commands()[0].Name, name)
		want(t, "the directory in the first release's image", first.Commands()[0].Dir, RootfsDir("c")+"/application/apps/a")
		want(t, "the directory in a rebuilt one", rebuilt.Commands()[0].Dir, RootfsDir("c"))
	}
	check("app a (e5100d)")
	first.Launch.Overrides = map[string]App{"a": {Commands: []string{"sh application/apps/a/b.sh"}}}
	rebuilt.Launch = first.Launch
	check("app a (dcddfd)")
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s is %v, want %v", what, got, wanted)
	}
}
