package steps

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(
		plan.AwaitAPI,
		job.awaitAPI,
		long,
		"if a setting is at fault, apply the corrected Clusterfile; see /var/log/pods on the host; check that masters reach each other on TCP ports 2379 and 2380",
	)
}

// awaitAPI waits for this master's own API server to be ready, with its current certificate.
func (j job) awaitAPI(ctx context.Context) error {
	if j.changing() {
		if err := j.awaitNewPods(ctx); err != nil {
			return err
		}
	}
	config, err := clientcmd.BuildConfigFromFlags("", j.Host.Path(kubeconfigPath(j.strongestAdmin())))
	if err != nil {
		return err
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return err
	}
	current, err := readCertificate(j.Host.Path(plan.PKIDir + "/apiserver.crt"))
	if err != nil {
		return err
	}
	tlsConfig.VerifyConnection = func(state tls.ConnectionState) error {
		if !state.PeerCertificates[0].Equal(current) {
			return errors.New("the API server has not loaded its new certificate")
		}
		return nil
	}
	url := "https://" + netip.AddrPortFrom(j.plan.Host.IP, plan.APIServerPort).String() + "/readyz"
	err = await(ctx, func(ctx context.Context) error {
		_, err := j.Host.Network.Get(ctx, tlsConfig, url)
		return err
	})
	if err != nil {
		j.endAPIBackOff(ctx)
	}
	return j.withPodLog(ctx, err, "kube-apiserver", "etcd")
}

var healthURLs = map[string]string{
	plan.ControllerManagerPod: "https://127.0.0.1:10257/healthz",
	plan.SchedulerPod:         "https://127.0.0.1:10259/healthz",
}

// awaitNewPods keeps a pod that is still to be replaced from vouching for its successor.
func (j job) awaitNewPods(ctx context.Context) error {
	input, _ := plan.InputOf[plan.ControlPlaneInput](j.plan, plan.WriteControlPlane)
	for _, pod := range staticPods {
		err := await(ctx, func(ctx context.Context) error {
			err := j.Host.Runtime.RunsWith(ctx, pod+"-"+j.plan.Host.NodeName, input.Pods[pod])
			if err == nil && healthURLs[pod] != "" {
				// These two sign their own certificates, and nothing is sent to them.
				_, err = j.Host.Network.Get(ctx, &tls.Config{InsecureSkipVerify: true}, healthURLs[pod])
			}
			return err
		})
		if err != nil {
			j.endAPIBackOff(ctx)
			return j.withPodLog(ctx, err, pod)
		}
	}
	return nil
}

// endAPIBackOff restarts the kubelet, which then forgets how often the API server has crashed.
// Without etcd that server crashes again and again, and is then left down for up to five minutes.
func (j job) endAPIBackOff(ctx context.Context) {
	// The kubelet's first back-off is ten seconds.
	const shortest = 12 * time.Second
	since := j.Host.Runtime.DownSince(ctx, "kube-apiserver-"+j.plan.Host.NodeName)
	if time.Since(since) < shortest || !since.After(j.apiDownSince) || !j.etcdHealthy(ctx) {
		return
	}
	// Should this be blocked or fail, the API server's own failure is the one to report.
	if j.Host.Permit("restart the kubelet, so that it starts the API server now") == nil {
		j.apiDownSince = since
		_ = j.Host.Systemd.Restart(ctx, units.Kubelet.Name)
	}
}
