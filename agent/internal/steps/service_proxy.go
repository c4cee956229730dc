package steps

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.AwaitServiceProxy, job.awaitServiceProxy, long,
		"see `kubectl -n kube-system logs -l k8s-app=kube-proxy`; check that the kernel supports network.proxyMode")
}

const kubeProxyURL = "http://127.0.0.1:10249"

var (
	rulesWritten = regexp.MustCompile(`(?m)^kubeproxy_sync_proxy_rules_last_timestamp_seconds(\{.*\})? [1-9]`)
	// An older kube-proxy has one time for both families, with no label.
	rulesWrittenV6 = regexp.MustCompile(`(?m)^kubeproxy_sync_proxy_rules_last_timestamp_seconds(\{.*"IPv6".*\})? [1-9]`)
)

// awaitServiceProxy waits until kube-proxy has written its rules. On an installed host
// it waits only after proxyMode none, so an operator may replace kube-proxy.
func (j job) awaitServiceProxy(ctx context.Context) error {
	if entries := j.Host.Journal.Read(); entries.AppliedGeneration > 0 && !entries.ProxyAwaited {
		return j.ensureProxyTable(ctx)
	}
	if err := j.Host.Journal.Write(func(e *journal.Entries) { e.ProxyRemoved = 0 }); err != nil {
		return err
	}
	if err := j.withPodLog(ctx, await(ctx, j.proxyServes), "kube-proxy"); err != nil {
		return err
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.ProxyAwaited = false })
}

func isKubeProxy(pod *cri.PodSandboxStatus) bool {
	return pod.GetMetadata().GetNamespace() == "kube-system" && pod.GetLabels()["k8s-app"] == "kube-proxy"
}

func (j job) proxyServes(ctx context.Context) error {
	metrics, err := j.Host.Network.Get(ctx, nil, kubeProxyURL+"/metrics")
	if err == nil && !rulesWritten.MatchString(metrics) {
		err = errors.New("it has written no rules")
	}
	if _, dualStack := j.plan.Step(plan.ConfigureIPv6); err == nil && dualStack && !rulesWrittenV6.MatchString(metrics) {
		err = errors.New("it has written no rules for IPv6")
	}
	if err != nil {
		return fmt.Errorf("kube-proxy is not serving: %w", err)
	}
	return nil
}

// ensureProxyTable restarts a kube-proxy whose table was flushed. In its other modes it notices a flush by
// itself, but in nftables mode it writes again only when a Service changes, or after an hour.
func (j job) ensureProxyTable(ctx context.Context) error {
	if !j.proxyLostItsTable(ctx) {
		return nil
	}
	if err := j.Host.Permit("restart kube-proxy", "its nftables table is gone"); err != nil {
		return err
	}
	return j.Host.Runtime.StopPods(ctx, isKubeProxy)
}

func (j job) proxyLostItsTable(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, waitPerRun)
	defer cancel()
	lacksTable := func() bool {
		tables, err := j.Host.Network.Tables()
		return err == nil && !slices.Contains(tables, "kube-proxy")
	}
	mode, _ := j.Host.Network.Get(ctx, nil, kubeProxyURL+"/proxyMode") // there may be no kube-proxy
	// One that has just started may write its table between the first look and its answer.
	return mode == "nftables" && lacksTable() && j.proxyServes(ctx) == nil && lacksTable()
}
