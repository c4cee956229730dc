package steps

import (
	"context"
	"errors"

	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	define(plan.RemoveServiceProxy, job.removeServiceProxy, long,
		"see `kubectl -n kube-system get pods -l k8s-app=kube-proxy`; with network.proxyMode none, no such pod may run")
}

// removeServiceProxy removes, once, the rules that kube-proxy leaves as it ends. They would go on sending Services' traffic to where
// the pods were then.
func (j job) removeServiceProxy(ctx context.Context) error {
	// A restore may have brought kube-proxy back for a while.
	kubelet, _ := plan.InputOf[plan.KubeletInput](j.plan, plan.StartKubelet)
	if j.Host.Journal.Read().ProxyRemoved >= max(1, kubelet.Restored) {
		return nil
	}
	err := await(ctx, func(ctx context.Context) error {
		runs, err := j.Host.Runtime.Runs(ctx, isKubeProxy)
		if runs {
			return errors.New("kube-proxy still runs, and would write its rules again")
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := j.Host.Permit("remove kube-proxy's packet rules"); err != nil {
		return err
	}
	if err := j.RemoveProxyRules(ctx); err != nil {
		return err
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.ProxyRemoved, e.ProxyAwaited = j.plan.Stamp.Generation, true })
}
