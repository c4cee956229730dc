package tasks

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

const unreadyDeployment = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: acme}
spec: {replicas: 1, selector: {matchLabels: {app: web}}}
`

var appAddon = planner.Addon{Name: "app", Kind: planner.CommandAddon, Digest: "1"}

// launch runs a command in whose $DIR the file app.yaml has this text. Its kubectl and helm make nothing, so launch does.
func (s addonScene) launch(command, text string) {
	s.t.Helper()
	dir := s.t.TempDir()
	for name, content := range map[string]string{
		"app.yaml": text, "empty.yaml": "# nothing\n", "kubectl": "#!/bin/sh\n", "helm": "#!/bin/sh\nprintf '%s' \"$RELEASE\"\n",
	} {
		must(s.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
	s.edit(func(spec *plan.Spec) {
		spec.Launch = plan.Launch{
			Commands: []string{command},
			Args:     map[string]string{"DIR": dir, "PATH": dir, "RELEASE": fmt.Sprintf(`{"manifest": %q}`, text)},
		}
	})
	must(s.t, s.run(plan.ApplyAddon, appAddon))
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.objects, parsed(text, "acme"))
	if strings.HasPrefix(command, "helm") {
		s.storeRelease("acme", "shop", text, "deployed")
	}
}

var appCommands = []string{"kubectl apply -n acme -f $DIR", "helm upgrade --install shop ./shop --namespace acme"}

func TestAnAppIsWaitedFor(t *testing.T) {
	for _, command := range appCommands {
		s := newAddonScene(t)
		s.launch(command, unreadyDeployment)
		if s.leader.State().Addons["app"].Ready {
			t.Errorf("%s is ready as soon as it has run", command)
		}
		if err := s.run(plan.AwaitAddon, appAddon); !errors.Is(err, kube.ErrNotYet) || !strings.Contains(err.Error(), "Deployment acme/web") {
			t.Errorf("waiting for %s gave %v", command, err)
		}
	}
}

func TestWhatLeavesAnAppIsALeftover(t *testing.T) {
	for _, command := range appCommands {
		s := newAddonScene(t)
		prune := func(want string) {
			t.Helper()
			s.edit(func(spec *plan.Spec) { spec.Prune = s.leader.State().Leftovers })
			s.wantAfterDeletions(want)
		}
		s.launch(command, objectsOf("ConfigMap both", "ConfigMap first", "PersistentVolumeClaim data"))
		s.launch(command, objectsOf("ConfigMap both", "ConfigMap second"))
		s.wantAfterDeletions("both data first second")
		prune("both data second")
		s.forget("app")
		s.wantAfterDeletions("both data second")
		prune("data")
	}
}

func TestAWaitNamesItsCause(t *testing.T) {
	for cause, status := range map[string]string{
		"cannot pull the image acme/web:1":         "{containerStatuses: [{name: c, image: 'acme/web:1', state: {waiting: {reason: ImagePullBackOff}}}]}",
		"last exited with code 3":                  "{initContainerStatuses: [{name: c, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3}}}]}",
		"secret login not found":                   "{containerStatuses: [{name: c, state: {waiting: {reason: CreateContainerConfigError, message: secret login not found}}}]}",
		"cannot be scheduled: Insufficient memory": "{conditions: [{type: PodScheduled, status: 'False', message: Insufficient memory}]}",
		"does not pass its probes":                 "{containerStatuses: [{name: c, state: {running: {}}}]}",
	} {
		s := newAddonScene(t)
		must(t, s.applyManifest("a", unreadyDeployment))
		s.create("apiVersion: v1\nkind: Pod\nmetadata: {name: web-1, namespace: acme, labels: {app: web}}\nstatus: " + status)
		if err := s.run(plan.AwaitAddon, planner.Addon{Name: "a"}); !errors.Is(err, kube.ErrNotYet) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func TestAContainerWithNoProbeMustStayUp(t *testing.T) {
	for _, c := range []struct {
		probe string
		age   time.Duration
		ready bool
	}{
		{"", 0, false},
		{"", time.Minute, true},
		{"", -time.Hour, true}, // by the clock of a host that is wrong
		{"readinessProbe: {tcpSocket: {port: 80}}", 0, true},
	} {
		s := newAddonScene(t)
		must(t, s.applyManifest("a", unreadyDeployment))
		s.create(unreadyDeployment + "status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}")
		s.create(fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: web-1, namespace: acme, labels: {app: web}}
spec: {containers: [{name: c, %s}]}
status: {containerStatuses: [{name: c, ready: true, state: {running: {startedAt: %q}}}]}`, c.probe, time.Now().Add(-c.age).Format(time.RFC3339)))
		if err := s.run(plan.AwaitAddon, planner.Addon{Name: "a"}); (c.ready && err != nil) || (!c.ready && !errors.Is(err, kube.ErrNotYet)) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAnAppKeepsTheReleaseThatItMadeUnderAnOlderAgent(t *testing.T) {
	s := newAddonScene(t)
	must(t, s.leader.Commit(s.leader.State().RecordAddon("app", fsm.AddonRecord{Digest: "0", Ready: true})))
	s.create(objectsOf("ConfigMap old, namespace: acme"))
	s.storeRelease("acme", "shop", objectsOf("ConfigMap old"), "deployed")
	s.launch(appCommands[1], objectsOf("ConfigMap new"))
	if left := fmt.Sprint(s.leader.State().Leftovers); left != "[ConfigMap acme/old]" {
		t.Errorf("the leftovers are %s", left)
	}
}
