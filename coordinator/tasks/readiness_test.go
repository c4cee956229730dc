package tasks

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
)

func workloadOf(kind, spec, status string) string {
	const text = "apiVersion: apps/v1\nkind: %s\nmetadata: {name: web, generation: 2}\n" +
		"spec: {selector: {matchLabels: {app: web}}, %s}\nstatus: {observedGeneration: 2, %s}\n"
	return fmt.Sprintf(text, kind, spec, status)
}

func TestWhatCountsAsReady(t *testing.T) {
	deployment := func(replicas int, maxUnavailable string, all, updated, available int) string {
		return workloadOf("Deployment",
			fmt.Sprintf("replicas: %d, strategy: {rollingUpdate: {maxSurge: 25%%, maxUnavailable: %s}}", replicas, maxUnavailable),
			fmt.Sprintf("replicas: %d, updatedReplicas: %d, availableReplicas: %d, readyReplicas: %[3]d", all, updated, available))
	}
	daemons := func(maxUnavailable, desired, updated, available int) string {
		return workloadOf("DaemonSet", fmt.Sprintf("updateStrategy: {rollingUpdate: {maxUnavailable: %d}}", maxUnavailable),
			fmt.Sprintf("desiredNumberScheduled: %d, updatedNumberScheduled: %d, numberAvailable: %d", desired, updated, available))
	}
	const (
		widget = "apiVersion: acme.test/v1\nkind: Widget\nmetadata: {name: w, generation: 2}\n"
		pod    = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\n"
		job    = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: j}\n"
	)
	now := time.Now().Format(time.RFC3339)
	newPod := "---\napiVersion: v1\nkind: Pod\nmetadata: {name: p, labels: {app: web}, creationTimestamp: '" + now + "'}\n"
	for name, c := range map[string]struct {
		text      string
		nodesDown int
		ready     bool
	}{
		"one of two, with half to spare":    {text: deployment(2, "50%", 2, 2, 1), ready: true},
		"one of two, and the other starts":  {text: deployment(2, "50%", 2, 2, 1) + newPod},
		"one of two, and a quarter is none": {text: deployment(2, "25%", 2, 2, 1)},
		"only an old pod":                   {text: deployment(2, "50%", 3, 2, 1)},
		"an old pod beside the new":         {text: deployment(1, "0", 2, 1, 2)},
		"no pod, with one to spare":         {text: deployment(1, "1", 1, 1, 0)},
		"a paused Deployment":               {text: workloadOf("Deployment", "replicas: 1, paused: true", ""), ready: true},
		"two of three daemons":              {text: daemons(1, 3, 3, 2), ready: true},
		"one of three daemons":              {text: daemons(1, 3, 3, 1)},
		"daemons that are not all updated":  {text: daemons(1, 3, 2, 3)},
		"daemons less a Node that is down":  {text: daemons(0, 3, 2, 2), nodesDown: 1, ready: true},
		"the only daemon":                   {text: daemons(1, 1, 1, 0)},
		"a StatefulSet updated by hand":     {text: workloadOf("StatefulSet", "replicas: 1, updateStrategy: {type: OnDelete}", "")},
		"a StatefulSet on its old revision": {text: workloadOf("StatefulSet", "replicas: 1", "replicas: 1, readyReplicas: 1, updateRevision: b")},
		"a Job that runs":                   {text: job + "status: {startTime: '" + now + "'}"},
		"a Job that is complete":            {text: job + "status: {conditions: [{type: Complete, status: 'True'}]}", ready: true},
		"a Pod that has failed":             {text: pod + "status: {phase: Failed}"},
		"a Pod that has succeeded":          {text: pod + "status: {phase: Succeeded}", ready: true},
		"an unbound claim":                  {text: objectsOf("PersistentVolumeClaim data"), ready: true},
		"a Widget with no status":           {text: widget, ready: true},
		"a new Widget with no status":       {text: "apiVersion: acme.test/v1\nkind: Widget\nmetadata: {name: w, creationTimestamp: '" + now + "'}"},
		"a Widget that is not Ready":        {text: widget + "status: {conditions: [{type: Ready, status: 'False'}]}"},
		"a Widget that is not observed":     {text: widget + "status: {observedGeneration: 1}"},
		"a Widget with an odd status":       {text: widget + "status: {observedGeneration: abc}", ready: true},
	} {
		s := newAddonScene(t)
		if c.nodesDown > 0 {
			s.leader.nodes["down"] = planner.Node{}
		}
		must(t, s.applyManifest("a", c.text))
		err := s.run(plan.AwaitAddon, planner.Addon{Name: "a"})
		if ready := s.leader.State().Addons["a"].Ready; ready != c.ready || (err != nil && !errors.Is(err, kube.ErrNotYet)) {
			t.Errorf("%s: ready is %t, with %v", name, ready, err)
		}
	}
}
