package hosttest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

const manifestsDir = "/etc/kubernetes/manifests/"

var staticPods = []string{plan.EtcdPod, plan.APIServerPod, plan.ControllerManagerPod, plan.SchedulerPod}

// Pod is a sandbox that runs.
type Pod struct {
	// IP is empty on the host's network.
	IP     string
	Labels map[string]string
	// manifest is that of a static pod, as it was when the pod started.
	manifest string
}

func (m *Machine) staticPodName(component string) string {
	return "kube-system/" + component + "-" + m.NodeName
}

// runKubelet makes the static pods match their manifests.
func (m *Machine) runKubelet() {
	if !m.runs(units.Kubelet) || !m.runs(units.Containerd) {
		return
	}
	for _, component := range staticPods {
		if manifest := m.Text(manifestsDir + component + ".yaml"); manifest != "" {
			m.Pods[m.staticPodName(component)] = Pod{manifest: manifest}
		} else {
			delete(m.Pods, m.staticPodName(component))
		}
	}
}

func (m *Machine) specOf(component string) (spec corev1.Pod) {
	m.check(yaml.Unmarshal([]byte(m.Pods[m.staticPodName(component)].manifest), &spec))
	return spec
}

// serves reports whether a static pod's container is up. etcd exits without data, and the API server without etcd.
func (m *Machine) serves(component string) bool {
	if _, runs := m.Pods[m.staticPodName(component)]; !runs || m.Crashing == component {
		return false
	}
	switch component {
	case plan.EtcdPod:
		return m.Exists(filepath.Join(m.specOf(component).Spec.Volumes[0].HostPath.Path, "member/snap/db"))
	case plan.APIServerPod:
		return m.serves(plan.EtcdPod) && !m.NoQuorum
	}
	return true
}

type containerd struct{ m *Machine }

var errNoContainerd = errors.New("dial unix " + plan.CRISocket + ": connect: connection refused")

func (c containerd) Images(context.Context) (map[string]string, error) {
	defer c.m.observe()()
	if !c.m.runs(units.Containerd) {
		return nil, errNoContainerd
	}
	return maps.Clone(c.m.Images), nil
}

func (c containerd) PullImage(_ context.Context, reference string) error {
	return c.m.change("pull "+reference, func() error { return c.m.pull(reference) })
}

func (m *Machine) pull(reference string) error {
	if m.Registry[reference] == "" || m.nodeServices().Mirror == nil {
		return fmt.Errorf("pull %s: not found", reference)
	}
	m.Images[reference] = m.Registry[reference]
	return nil
}

func (c containerd) StopPods(_ context.Context, matches func(*cri.PodSandboxStatus) bool) error {
	done := c.m.observe()
	pods, running := maps.Clone(c.m.Pods), c.m.runs(units.Containerd)
	done()
	if !running {
		return errNoContainerd
	}
	var err error
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		if matches(statusOf(name, pods[name])) {
			err = errors.Join(err, c.m.change("stop the pod "+name, func() error {
				delete(c.m.Pods, name)
				return nil
			}))
		}
	}
	return err
}

func statusOf(fullName string, pod Pod) *cri.PodSandboxStatus {
	namespace, name, _ := strings.Cut(fullName, "/")
	network := cri.NamespaceMode_POD
	if pod.IP == "" {
		network = cri.NamespaceMode_NODE
	}
	return &cri.PodSandboxStatus{
		Metadata: &cri.PodSandboxMetadata{Namespace: namespace, Name: name},
		Labels:   pod.Labels,
		Network:  &cri.PodSandboxNetworkStatus{Ip: pod.IP},
		Linux:    &cri.LinuxPodSandboxStatus{Namespaces: &cri.Namespace{Options: &cri.NamespaceOption{Network: network}}},
	}
}

// DownSince dates a crash to the kubelet's start.
func (c containerd) DownSince(_ context.Context, pod string) time.Time {
	if c.m.Crashing+"-"+c.m.NodeName != pod {
		return time.Time{}
	}
	return c.m.Units[units.Kubelet.Name].Started
}

func (c containerd) RunsWith(_ context.Context, pod, digest string) error {
	component := strings.TrimSuffix(pod, "-"+c.m.NodeName)
	defer c.m.observe()()
	switch {
	case c.m.Crashing == component:
		return fmt.Errorf("%s %w", pod, host.ErrCrashes)
	case !c.m.serves(component):
		return fmt.Errorf("%s has not started", pod)
	case c.m.specOf(component).Annotations[plan.DigestAnnotation] != digest:
		return fmt.Errorf("%s still runs with its old settings", pod)
	}
	return nil
}
