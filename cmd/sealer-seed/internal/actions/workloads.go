package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/support"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/workloads"
	"github.com/sealer-seed/sealer/internal/parallel"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
)

const (
	reportedPodLines = 300
	podsAtOnce       = 4
)

// kubernetesAPI follows a probe. It goes through kubectl on the first master whose API answers, and so needs no agent.
func kubernetesAPI(ctx context.Context, hosts fleet.Hosts) (workloads.API, error) {
	get, _, err := fleet.First(ctx, hosts.Masters().Reachable().Enrolled(), func(ctx context.Context, h *fleet.Host) (workloads.API, error) {
		get := func(ctx context.Context, path string) ([]byte, error) {
			ctx, cancel := context.WithTimeout(ctx, fleet.CallTimeout)
			defer cancel()
			return h.Run(ctx, nil, plan.BinDir+"/kubectl", "--kubeconfig", plan.AdminConfig, "--request-timeout", "20s", "get", "--raw", path)
		}
		_, err := get(ctx, "/api/v1/namespaces/kube-system")
		return get, err
	})
	if err != nil {
		return nil, fmt.Errorf("the API of Kubernetes does not answer; `sealer-seed logs HOST --unit kube-apiserver` may say why:\n%w", err)
	}
	return get, nil
}

// openKubernetes also gives the name of a host's Node. name may be empty.
func openKubernetes(ctx context.Context, f *fleet.Fleet, name string) (get workloads.API, node string, _ error) {
	hosts, err := f.Find(ctx)
	if err != nil {
		return nil, "", err
	}
	var subject *fleet.Host
	if name != "" {
		if subject, err = hosts.Named(name); err != nil {
			return nil, "", err
		}
	}
	members, err := hosts.Where(func(h *fleet.Host) bool { return h == subject || h.Role == plan.Master }).ProbeMembers(ctx)
	if err != nil {
		return nil, "", err
	}
	if subject != nil {
		i := slices.IndexFunc(members.Members, func(m pki.Member) bool { return m.ID == subject.Info.AgentID || subject.IsAt(m.IP) })
		if i < 0 {
			return nil, "", errors.Join(fmt.Errorf("the Node of %s is not known; leave out the host", subject.Name), subject.Unreachable)
		}
		node = members.Members[i].NodeName
	}
	get, err = kubernetesAPI(ctx, hosts)
	return get, node, err
}

// KubernetesEvents gives the latest of the cluster's or, with a name, of that host's. It needs no quorum of the agents.
func KubernetesEvents(ctx context.Context, f *fleet.Fleet, name string, latest int) (string, error) {
	get, node, err := openKubernetes(ctx, f, name)
	if err != nil {
		return "", err
	}
	return workloads.Events(ctx, get, node, latest)
}

// FailingPods describes those of the cluster or, with a name, of that host, with the last lines of their logs.
func FailingPods(ctx context.Context, f *fleet.Fleet, name string, lines int) (string, error) {
	get, node, err := openKubernetes(ctx, f, name)
	if err != nil {
		return "", err
	}
	pods, count, err := workloads.FailingPods(ctx, get, node)
	f.Warn(undescribed(pods, count))
	described := parallel.Map(pods, podsAtOnce, func(pod workloads.Pod) string { return pod.Describe(ctx, get, lines) })
	return strings.Join(described, "\n"), errors.Join(err, context.Cause(ctx))
}

func undescribed(pods []workloads.Pod, count int) error {
	if count == len(pods) {
		return nil
	}
	return fmt.Errorf("%d pods fail, and only %d are described", count, len(pods))
}

// addWorkloads adds what it can get. A pod may print whatever it is given, so one whose Secrets cannot be read is left out.
func addWorkloads(ctx context.Context, hosts fleet.Hosts, archive *support.Archive) error {
	ctx, cancel := context.WithTimeout(ctx, 4*fleet.CallTimeout)
	defer cancel()
	get, err := kubernetesAPI(ctx, hosts)
	if err != nil {
		return err
	}
	events, eventsErr := workloads.Events(ctx, get, "", reportedLines)
	pods, count, podsErr := workloads.FailingPods(ctx, get, "")
	var mu sync.Mutex
	var allSecrets []string
	failures := parallel.Map(pods, podsAtOnce, func(pod workloads.Pod) error {
		secrets, err := pod.Secrets(ctx, get)
		if err != nil {
			return err
		}
		archive.AddKubernetes("pod-"+pod.Name()+".log", pod.Describe(ctx, get, reportedPodLines), append(pod.Variables(), secrets...))
		mu.Lock()
		defer mu.Unlock()
		allSecrets = append(allSecrets, secrets...)
		return nil
	})
	// An event may quote what a probe has printed.
	archive.AddKubernetes("events.log", events, allSecrets)
	return errors.Join(append(failures, eventsErr, podsErr, undescribed(pods, count))...)
}
