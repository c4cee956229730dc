// Package workloads reads, for `logs` and `report`, what Kubernetes' API knows of trouble: its events, and the pods that fail.
package workloads

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// API answers a GET of a path of Kubernetes' API, with its query.
type API func(ctx context.Context, path string) ([]byte, error)

const pageSize = "500"

// each passes on the items of a list, a page at a time, so that a large cluster's are never in memory together.
func each[Item any](ctx context.Context, get API, resource string, query url.Values, visit func(Item)) error {
	query.Set("limit", pageSize)
	for {
		var page struct {
			Metadata metav1.ListMeta
			Items    []Item
		}
		text, err := get(ctx, "/api/v1/"+resource+"?"+query.Encode())
		if err == nil {
			err = json.Unmarshal(text, &page)
		}
		if err != nil {
			return fmt.Errorf("list Kubernetes' %s: %w", resource, err)
		}
		for _, item := range page.Items {
			visit(item)
		}
		if page.Metadata.Continue == "" {
			return nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}
