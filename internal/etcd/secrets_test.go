package etcd

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// storedValues answers a range two keys at a time.
type storedValues struct {
	clientv3.KV
	values []string
}

func (s storedValues) Get(_ context.Context, from string, _ ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	page := &clientv3.GetResponse{}
	for i, value := range s.values {
		if key := fmt.Sprint(secretsPrefix, "default/", i); key >= from {
			page.Kvs = append(page.Kvs, &mvccpb.KeyValue{Key: []byte(key), Value: []byte(value)})
		}
	}
	page.Kvs, page.More = page.Kvs[:min(2, len(page.Kvs))], len(page.Kvs) > 2
	return page, nil
}

func TestSecretsUnderAKeyAreFoundOnEveryPage(t *testing.T) {
	const sealed = "k8s:enc:secretbox:v1:"
	client := clientv3.NewCtxClient(t.Context())
	client.KV = storedValues{
		values: []string{sealed + "sealer-1:x", sealed + "sealer-12:x", "k8s\x00plain", sealed + "new:x", sealed + "sealer-1:y"},
	}
	names, err := New(client).SecretsUnder(t.Context(), []string{"sealer-1"})
	if err != nil || !slices.Equal(names, []string{"default/0", "default/4"}) {
		t.Errorf("got %v, %v", names, err)
	}
}
