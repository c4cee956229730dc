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
