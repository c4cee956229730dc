package etcd

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	secretsPrefix = "/registry/secrets/"
	// secretsPerPage keeps an answer small, though a Secret may take a megabyte.
	secretsPerPage = 50
)

// SecretsUnder lists, as namespace/name, the Secrets that are stored under any of these keys. It reads through etcd's quorum.
func (c *Client) SecretsUnder(ctx context.Context, keyNames []string) (names []string, _ error) {
	end := clientv3.WithRange(clientv3.GetPrefixRangeEnd(secretsPrefix))
	for from := secretsPrefix; ; {
		page, err := c.client.Get(ctx, from, end, clientv3.WithLimit(secretsPerPage))
		if err != nil {
			return nil, fmt.Errorf("read the Secrets in etcd: %w", err)
		}
		for _, stored := range page.Kvs {
			from = string(stored.Key) + "\x00"
			sealedWith := func(key string) bool { return bytes.HasPrefix(stored.Value, []byte("k8s:enc:secretbox:v1:"+key+":")) }
			if slices.ContainsFunc(keyNames, sealedWith) {
				names = append(names, strings.TrimPrefix(string(stored.Key), secretsPrefix))
			}
		}
		if !page.More {
			return names, nil
		}
	}
}
