package apiclient

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func event(kind string, version int, value string) string {
	const format = `{"type": %q, "object": {"apiVersion": "v1", "kind": "ConfigMap",
"metadata": {"namespace": "ns", "name": "one", "resourceVersion": "%d", "annotations": {%q: "true"}}, "data": {"key": %q}}}`
	return fmt.Sprintf(format, kind, version, metav1.InitialEventsAnnotationKey, value)
}

func TestAWatchKeepsTrimmedObjectsAndSignalsTheirChanges(t *testing.T) {
	events := make(chan string, 2)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/namespaces/ns/configmaps" || r.FormValue("fieldSelector") != "metadata.name=one" {
			t.Errorf("it asks for %s", r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		for {
			select {
			case next := <-events:
				_, _ = io.WriteString(w, next)
				w.(http.Flusher).Flush()
			case <-r.Context().Done():
				return
			}
		}
	}))
	defer api.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	w, core := NewWatcher(ctx), kubernetes.NewForConfigOrDie(&rest.Config{Host: api.URL}).CoreV1().RESTClient()
	list := Watch(w, core, Objects{Resource: "configmaps", Namespace: "ns", Name: "one"}, func(c *corev1.ConfigMap) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name}, Data: c.Data}
	})
	changed := func() []*corev1.ConfigMap {
		select {
		case <-w.Changed():
		case <-ctx.Done():
			t.Fatal("there is no signal")
		}
		return list()
	}

	events <- event("ADDED", 1, "first")
	events <- event("BOOKMARK", 1, "")
	if err := w.AwaitSync(ctx); err != nil {
		t.Fatal(err)
	}
	if got := changed(); len(got) != 1 || got[0].Data["key"] != "first" || got[0].Annotations != nil {
		t.Fatalf("it has listed %v", got)
	}
	events <- event("MODIFIED", 2, "first")
	events <- event("MODIFIED", 3, "second")
	if got := changed(); len(got) != 1 || got[0].Data["key"] != "second" {
		t.Fatalf("it signals for %v", got)
	}
	events <- event("DELETED", 4, "second")
	if got := changed(); len(got) != 0 {
		t.Errorf("it keeps %v", got)
	}
}
