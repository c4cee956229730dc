package hosttest

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
	// manifest is that of a static pod, as it was when the pod started. The other fields are taken from it.
	manifest, digest, dataDir string
}

func (m *Machine) staticPodName(component string) string {
	return "kube-system/" + component + "-" + m.NodeName
}

// RunKubelet makes the static pods match their manifests. It also happens whenever the agent observes a service.
func (m *Machine) RunKubelet() {
	if !m.runs(units.Kubelet) || !m.runs(units.Containerd) {
		return
	}
	for _, component := range staticPods {
		name, manifest := m.staticPodName(component), m.Text(manifestsDir+component+".yaml")
		if manifest == "" {
			delete(m.Pods, name)
		} else if old := m.Pods[name].manifest; manifest != old && (old == "" || !m.KeepsOldPods) {
			m.Pods[name] = m.podFrom(manifest)
		}
	}
}

func (m *Machine) podFrom(manifest string) Pod {
	var spec corev1.Pod
	m.check(yaml.Unmarshal([]byte(manifest), &spec))
	pod := Pod{manifest: manifest, digest: spec.Annotations[plan.DigestAnnotation]}
	if len(spec.Spec.Volumes) > 0 {
		pod.dataDir = spec.Spec.Volumes[0].HostPath.Path
	}
	return pod
}

// StaticPod reports whether a static pod is there, and gives the configuration from which kubeadm made it.
func (m *Machine) StaticPod(component string) (source string, exists bool) {
	pod, exists := m.Pods[m.staticPodName(component)]
	return m.sources[pod.manifest], exists
}

// serves reports whether a static pod's container is up.
func (m *Machine) serves(component string) bool {
	_, exists := m.StaticPod(component)
	return exists && m.Crashing != component && m.Cluster.Up(component)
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

func (c containerd) Runs(_ context.Context, matches func(*cri.PodSandboxStatus) bool) (bool, error) {
	defer c.m.observe()()
	if !c.m.runs(units.Containerd) {
		return false, errNoContainerd
	}
	for name, pod := range c.m.Pods {
		if matches(statusOf(name, pod)) {
			return true, nil
		}
	}
	return false, nil
}

func statusOf(fullName string, pod Pod) *cri.PodSandboxStatus {
	namespace, name, _ := strings.Cut(fullName, "/")
	network := cri.NamespaceMode_POD
	if pod.IP == "" {
		network = cri.NamespaceMode_NODE
	}
	return &cri.PodSandboxStatus{
		Metadata:    &cri.PodSandboxMetadata{Namespace: namespace, Name: name},
		Labels:      pod.Labels,
		Annotations: map[string]string{plan.DigestAnnotation: pod.digest},
		Network:     &cri.PodSandboxNetworkStatus{Ip: pod.IP},
		Linux:       &cri.LinuxPodSandboxStatus{Namespaces: &cri.Namespace{Options: &cri.NamespaceOption{Network: network}}},
	}
}

// DownSince dates a crash to the kubelet's start.
func (c containerd) DownSince(_ context.Context, pod string) time.Time {
	c.m.Cluster.Look()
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
	case c.m.Pods[c.m.staticPodName(component)].digest != digest:
		return fmt.Errorf("%s still runs with its old settings", pod)
	}
	return nil
}
