package clusterfile_test

import (
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func TestLocalStorageIsOffUnlessEnabled(t *testing.T) {
	for local, want := range map[string]plan.LocalStorage{
		"{enabled: true}":                       {Enabled: true},
		"{enabled: true, path: /data/volumes}":  {Enabled: true, Path: "/data/volumes"},
		"{enabled: false, path: /data/volumes}": {},
	} {
		equal(t, local, parse(t, with("dataRoot: /data", "storage: {local: "+local+"}")).Storage.Local, want)
	}
	equal(t, "the warnings", fieldsOf(parse(t, with("storage: {local: {path: /data}}")).Warnings), []string{"spec.storage.local"})
}

func TestAPathForVolumesThatWouldLoseThemIsRefused(t *testing.T) {
	for _, path := range []string{
		"volumes", "/data/volumes/", "/data/../etc", "/data/a b", "/", "/tmp/volumes", "/run/volumes", "/" + strings.Repeat("a", 200),
		"/var/lib/sealer/volumes", "/var/lib/kubelet/volumes", "/data/sealer/volumes", "/data/kubelet", "/data/etcd/volumes", "/opt/cni/x",
	} {
		problems := mistakes(t, with("dataRoot: /data", "storage: {local: {enabled: true, path: '"+path+"'}}"))
		equal(t, path, fieldsOf(problems), []string{"spec.storage.local.path"})
	}
}

func TestAListedFileStaysOutOfVolumes(t *testing.T) {
	const (
		enabled = "storage: {local: {enabled: true}}"
		earlier = "/old/pvc-0b5c1f0e-3d52-4c1b-9a55-6f0d8e2a7c41_shop_db/data/my.cnf"
	)
	files := func(path string) string { return "files: [{path: " + path + ", content: x}]" }
	for _, c := range []struct{ storage, files, field string }{
		{enabled, files("/data/sealer-volumes/notes"), "spec.files[0].path"},
		{enabled, files("/data/sealer-volumes"), "spec.files[0].path"},
		{"storage: {local: {enabled: true, path: /srv/disk/volumes}}", files("/srv/disk"), "spec.files[0].path"},
		{enabled, "pools: [{name: gpu, " + files("/data/sealer-volumes/notes") + "}]", "spec.pools[0].files[0].path"},
		{"storage: {}", files(earlier), "spec.files[0].path"},
	} {
		equal(t, c.files, fieldsOf(mistakes(t, with("dataRoot: /data", c.storage, c.files))), []string{c.field})
	}
	parse(t, with("dataRoot: /data", enabled, files("/data/sealer-volumes.conf")))
	parse(t, with("dataRoot: /data", files("/data/sealer-volumes/notes")))
}
