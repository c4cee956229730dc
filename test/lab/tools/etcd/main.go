// Command etcd is the etcd server that the lab's etcd image holds and, under the name etcdutl, that tool's snapshot commands.
package main

import (
	"os"
	"path/filepath"

	"go.etcd.io/etcd/etcdutl/v3/etcdutl"
	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	if filepath.Base(os.Args[0]) != "etcdutl" {
		etcdmain.Main(os.Args)
		return
	}
	snapshot := etcdutl.NewSnapshotCommand()
	snapshot.SetArgs(os.Args[min(2, len(os.Args)):])
	if snapshot.Execute() != nil {
		os.Exit(1)
	}
}
