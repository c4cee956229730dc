//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientset "k8s.io/client-go/kubernetes"
)

// shopManifest lets a pod outlive its endpoint, as any server must that is to lose no request.
const shopManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      terminationGracePeriodSeconds: 8
      containers:
      - name: web
        image: busybox:lab
        command: [sh, -c, "mkdir -p /www && echo shop >/www/index.html && exec httpd -f -p 80 -h /www"]
        readinessProbe: {httpGet: {port: 80}, periodSeconds: 2, timeoutSeconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {type: NodePort, selector: {app: shop}, ports: [{port: 80, nodePort: 30080}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec: {minAvailable: 1, selector: {matchLabels: {app: shop}}}
`

// load writes to the API and fetches from a Service. It retries each request once, at the next host, as through a balancer.
type load struct {
	apis []*clientset.Clientset
	stop func()

	mu           sync.Mutex
	acknowledged []string
	fetched      int
	lost         []string
}

func (s *site) startLoad(t *testing.T) *load {
	l, workers := &load{}, s.workers
	for _, master := range s.masters {
		l.apis = append(l.apis, s.client(t, s.contextOf(master)))
	}
	sh(t, s.masters[0], `echo "$1" | kubectl apply -f - && kubectl rollout status deployment/shop`, shopManifest)
	web := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	fetch := func(i int) error {
		response, err := web.Get(fmt.Sprintf("http://%s:30080", workers[i%len(workers)].IP))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if body, err := io.ReadAll(response.Body); err != nil || string(body) != "shop\n" {
			return fmt.Errorf("the answer is %q: %w", body, err)
		}
		return nil
	}
	for i := range workers {
		eventually(t, "the Service answers", func() error { return fetch(i) })
	}

	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	l.stop = func() { cancel(); clients.Wait() }
	t.Cleanup(l.stop)
	keep := func(request func(i, try int) error, succeeded func(i int)) {
		for i := 0; ctx.Err() == nil; i++ {
			first := request(i, 0)
			err := first
			if err != nil {
				err = request(i, 1)
			}
			l.mu.Lock()
			if err == nil {
				succeeded(i)
			} else {
				l.lost = append(l.lost, fmt.Sprintf("%s: %v, and then %v", time.Now().Format(time.TimeOnly), first, err))
			}
			l.mu.Unlock()
			time.Sleep(300 * time.Millisecond)
		}
	}
	clients.Go(func() { keep(func(i, try int) error { return fetch(i + try) }, func(int) { l.fetched++ }) })
	clients.Go(func() {
		keep(func(i, try int) error {
			entry := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("write-", i)}}
			create := func(at int) error {
				_, err := l.apis[at%len(l.apis)].CoreV1().ConfigMaps("default").Create(context.Background(), entry, metav1.CreateOptions{})
				return err
			}
			err := create(i + try)
			// A balancer passes over a closed port. The first try counts all the same.
			if try > 0 && errors.Is(err, syscall.ECONNREFUSED) {
				err = create(i + try + 1)
			}
			if try > 0 && apierrors.IsAlreadyExists(err) {
				return nil
			}
			return err
		}, func(i int) { l.acknowledged = append(l.acknowledged, fmt.Sprint("write-", i)) })
	})
	return l
}

func (l *load) wantNothingLost(t *testing.T) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	stored, err := l.apis[len(l.apis)-1].CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})
	check(t, err)
	missing := slices.DeleteFunc(slices.Clone(l.acknowledged), func(name string) bool {
		return slices.ContainsFunc(stored.Items, func(c corev1.ConfigMap) bool { return c.Name == name })
	})
	if len(l.lost)+len(missing) > 0 || len(l.acknowledged) == 0 || l.fetched == 0 {
		t.Fatalf("lost the requests %q, and the writes %v", l.lost, missing)
	}
	t.Logf("%d writes and %d fetches, none lost", len(l.acknowledged), l.fetched)
}
