package nodeservices

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
)

func TestTheMirrorIsServedWithItsCertificate(t *testing.T) {
	free, address := listen(t)
	free.Close()
	path := filepath.Join(t.TempDir(), "node.json")
	save(t, path, Config{Mirror: &Mirror{Listen: address, Store: "/no/store", Image: "sha256:1"}})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		done <- Run(ctx, Options{Path: path, Socket: path + ".sock", PodNetworkArgs: []string{"crash"}, Log: slog.New(slog.DiscardHandler)})
	}()
	await(t, "the mirror listens", func() bool { return listens(address) })
	if err := VerifyMirror(ctx, address, path); err != nil {
		t.Error(err)
	}
	cancel()
	check(t, <-done)
}
