package steps

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// awaitAPI waits for this master's own API server to be ready, with its current certificate.
func (j job) awaitAPI(ctx context.Context) error {
	if j.changing() {
		if err := j.awaitNewPods(ctx); err != nil {
			return err
		}
	}
	config, err := clientcmd.BuildConfigFromFlags("", plan.KubernetesDir+"/"+j.strongestAdmin()+".conf")
	if err != nil {
		return err
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return err
	}
	current, err := readCertificate(plan.PKIDir + "/apiserver.crt")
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
		_, err := get(ctx, tlsConfig, url)
		return err
	})
	if err != nil {
		j.endAPIBackOff(ctx)
	}
	return withPodLog(ctx, err, "kube-apiserver", "etcd")
}

var healthURLs = map[string]string{plan.ControllerManagerPod: "https://127.0.0.1:10257/healthz", plan.SchedulerPod: "https://127.0.0.1:10259/healthz"}

// awaitNewPods keeps a pod that is still to be replaced from vouching for its successor.
func (j job) awaitNewPods(ctx context.Context) error {
	step, _ := j.plan.Step(plan.WriteControlPlane)
	for _, pod := range staticPods {
		err := await(ctx, func(ctx context.Context) error {
			err := host.RunsWith(ctx, pod+"-"+j.plan.Host.NodeName, step.Kubeadm.Pods[pod])
			if err == nil && healthURLs[pod] != "" {
				// These two sign their own certificates, and nothing is sent to them.
				_, err = get(ctx, &tls.Config{InsecureSkipVerify: true}, healthURLs[pod])
			}
			return err
		})
		if err != nil {
			j.endAPIBackOff(ctx)
			return withPodLog(ctx, err, pod)
		}
	}
	return nil
}

// endAPIBackOff restarts the kubelet, which then forgets how often the API server has crashed.
// Without etcd that server crashes again and again, and is then left down for up to five minutes.
func (j job) endAPIBackOff(ctx context.Context) {
	// The kubelet's first back-off is ten seconds.
	const shortest = 12 * time.Second
	since := host.DownSince(ctx, "kube-apiserver-"+j.plan.Host.NodeName)
	if time.Since(since) < shortest || !since.After(j.apiDownSince) || !etcdHealthy(ctx) {
		return
	}
	// Should this be withheld or fail, the API server's own failure is the one to report.
	if j.Host.Permit("restart the kubelet, so that it starts the API server now") == nil {
		j.apiDownSince = since
		_ = host.WithSystemd(ctx, func(s host.Systemd) error { return s.Restart(ctx, units.Kubelet.Name) })
	}
}

// statusError is an answer other than 200.
type statusError struct {
	code int
	text string
}

func (e statusError) Error() string { return e.text }

func get(ctx context.Context, tlsConfig *tls.Config, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Transport{TLSClientConfig: tlsConfig, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", fmt.Errorf("GET %s: %w", url, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		failed := slices.DeleteFunc(strings.Split(string(body), "\n"), func(line string) bool { return !strings.HasPrefix(line, "[-]") })
		err = statusError{response.StatusCode, strings.TrimSpace(fmt.Sprintf("GET %s: %s %s", url, response.Status, strings.Join(failed, "; ")))}
	}
	return string(body), err
}
