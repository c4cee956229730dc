package steps

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.ProbeControlPlane, job.probeControlPlane, brief,
		"the kubelet restarts a pod that fails its probes; if a setting is at fault, apply the corrected Clusterfile")
}

// probeControlPlane makes the requests by which the kubelet judges each static pod. It takes the kubelet
// minutes to kill a pod that fails them, by which time every master would have the same settings.
func (j job) probeControlPlane(ctx context.Context) error {
	manifests := j.Host.Journal.Read().Outputs[controlPlaneOutput].Files
	for _, pod := range staticPods {
		if err := j.passesProbes(ctx, manifests[manifestOf(pod)], j.plan.Host.IP.String()); err != nil {
			return j.withPodLog(ctx, fmt.Errorf("%s fails its own probe: %w", pod, err), pod)
		}
	}
	return nil
}

func (j job) passesProbes(ctx context.Context, manifest, podIP string) error {
	var pod corev1.Pod
	if err := yaml.Unmarshal([]byte(manifest), &pod); err != nil {
		return err
	}
	for _, c := range pod.Spec.Containers {
		for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe} {
			if probe == nil || probe.HTTPGet == nil {
				continue
			}
			var refusal error
			err := await(ctx, func(ctx context.Context) error {
				// The kubelet, too, sends no credential and checks no certificate.
				_, err := j.Host.Network.Get(ctx, &tls.Config{InsecureSkipVerify: true}, probeURL(c, probe.HTTPGet, podIP))
				answer, ok := errors.AsType[host.StatusError](err)
				if ok && (answer.Code == http.StatusUnauthorized || answer.Code == http.StatusForbidden) {
					refusal, err = fmt.Errorf("%w; the kubelet's probes are anonymous", err), nil
				}
				return err
			})
			if err := cmp.Or(refusal, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func probeURL(c corev1.Container, request *corev1.HTTPGetAction, podIP string) string {
	port := request.Port.String()
	for _, named := range c.Ports {
		if named.Name == port {
			port = strconv.Itoa(int(named.ContainerPort))
		}
	}
	scheme := strings.ToLower(string(cmp.Or(request.Scheme, corev1.URISchemeHTTP)))
	return scheme + "://" + net.JoinHostPort(cmp.Or(request.Host, podIP), port) + request.Path
}
