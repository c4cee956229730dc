//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
)

const webManifest = `
apiVersion: v1
kind: Pod
metadata: {name: NAME, labels: {app: NAME}}
spec:
  nodeName: NODE
  terminationGracePeriodSeconds: 0
  automountServiceAccountToken: false
  containers:
  - name: web
    image: busybox:lab
    command: [/bin/busybox, sh, -c, "mkdir -p /www && echo NAME >/www/index.html && echo serving NAME && exec /bin/busybox httpd -f -p 80 -h /www"]
---
apiVersion: v1
kind: Service
metadata: {name: NAME}
spec: {selector: {app: NAME}, ports: [{port: 80}]}
`

// startWeb runs a pod on a node, behind a Service of the same name that answers with that name.
func startWeb(t *testing.T, master *lab.Host, name, node string) {
	t.Helper()
	manifest := strings.NewReplacer("NAME", name, "NODE", node).Replace(webManifest)
	eventually(t, "the pod "+name+" runs", func() error {
		_, err := on(
			t,
			master,
			`echo "$1" | kubectl --request-timeout 15s apply -f - && kubectl wait --for condition=Ready --timeout 20s "pod/$2"`,
			manifest,
			name,
		)
		return err
	})
}

// wantPodReaches has one pod fetch another's Service by its DNS name.
func wantPodReaches(t *testing.T, master *lab.Host, from, to string) {
	t.Helper()
	eventually(t, from+" reaches "+to, func() error {
		answer, err := on(
			t,
			master,
			`timeout 20 kubectl exec "$1" -- /bin/busybox timeout 8 /bin/busybox wget -qO- "http://$2.default.svc.cluster.local"`,
			from,
			to,
		)
		if err == nil && answer != to {
			err = fmt.Errorf("the answer is %q", answer)
		}
		return err
	})
}

func wantPodsTalk(t *testing.T, master *lab.Host, oneNode, otherNode string) {
	t.Helper()
	startWeb(t, master, "ping", oneNode)
	startWeb(t, master, "pong", otherNode)
	wantPodReaches(t, master, "ping", "pong")
	wantOutput(t, master, "kubectl logs --tail 1 pong", "serving pong")
}

// webApp answers with GREETING, behind the Service NAME.
const webApp = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
      - name: web
        image: IMAGE
        command: [sh, -c, "mkdir -p /www && echo GREETING >/www/index.html && exec httpd -f -p 80 -h /www"]
---
apiVersion: v1
kind: Service
metadata: {name: NAME}
spec: {selector: {app: NAME}, ports: [{port: 80}]}
`

func webAppOf(name, image, greeting string) string {
	return strings.NewReplacer("NAME", name, "IMAGE", image, "GREETING", greeting).Replace(webApp)
}

func wantAnswer(t *testing.T, master *lab.Host, service, want string) {
	t.Helper()
	eventually(t, service+" answers "+want, func() error {
		answer, err := on(t, master, `kubectl --request-timeout 5s get --raw "/api/v1/namespaces/default/services/$1:80/proxy/"`, service)
		if err == nil && answer != want {
			err = fmt.Errorf("the answer is %q", answer)
		}
		return err
	})
}
