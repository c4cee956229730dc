package actions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

// revocationTimeout outlasts the minute after which an API server that cannot watch its file reads it again.
const revocationTimeout = 75 * time.Second

// Kubeconfigs lists those that were issued and have not expired, oldest first, beside the errors of the masters
// that do not answer. It needs no quorum.
func Kubeconfigs(ctx context.Context, f *fleet.Fleet) ([]plan.Kubeconfig, error) {
	hosts, err := f.Find(ctx)
	if err != nil {
		return nil, err
	}
	masters := hosts.Masters()
	if _, err := masters.ProbeMembers(ctx); err != nil {
		return nil, err
	}
	issued, err := issuedBy(ctx, masters)
	now := time.Now()
	return slices.DeleteFunc(append([]plan.Kubeconfig{}, issued...), func(k plan.Kubeconfig) bool { return k.Expires.Before(now) }), err
}

// issuedBy asks every master, since one may have issued some that the log still lacks.
func issuedBy(ctx context.Context, masters fleet.Hosts) ([]plan.Kubeconfig, error) {
	byMaster, err := fleet.Gather(masters.Reachable().Where((*fleet.Host).IsMaster), func(h *fleet.Host) ([]plan.Kubeconfig, error) {
		response, err := h.Agent.Issued(ctx, &api.IssuedRequest{}, api.LargeView())
		if err != nil {
			return nil, h.Failed("list the kubeconfigs", err)
		}
		return api.Decode[[]plan.Kubeconfig](response.GetKubeconfigsJson())
	})
	issued := fsm.MergeKubeconfigs(slices.Collect(maps.Values(byMaster))...)
	slices.SortStableFunc(issued, func(a, b plan.Kubeconfig) int { return a.Issued.Compare(b.Issued) })
	return issued, errors.Join(err, masters.UnreachableError())
}

// Revoke revokes the kubeconfig of this name, or all of this user's, and names them once every API server refuses them.
// With unlisted, it takes the name or the ID of one that the cluster has no record of.
func Revoke(ctx context.Context, f *fleet.Fleet, name string, unlisted bool) (names []string, _ error) {
	if unlisted && (plan.Kubeconfig{Name: name}).ID() == "" {
		return nil, badinput.Errorf("--unlisted takes a name or an ID that ends in %d hexadecimal digits", plan.KubeconfigIDLength)
	}
	hosts, v, err := committedView(ctx, f)
	if err != nil {
		return nil, err
	}
	if err := v.Spec.MayRevoke(); err != nil {
		return nil, fmt.Errorf("nothing was revoked: %w", err)
	}
	issued, err := issuedBy(ctx, hosts.Masters())
	if err != nil {
		f.Notef("warning: any kubeconfig that these masters issued without a quorum is left out:\n%v", err)
	}
	named := lists.Filter(issued, func(k plan.Kubeconfig) bool { return k.Name == name || k.ID() == name || k.User == name })
	if len(named) == 0 && unlisted {
		named = []plan.Kubeconfig{{Name: name, Expires: time.Now().Add(plan.LongestKubeconfig).UTC()}}
	}
	if slices.ContainsFunc(v.Spec.Hosts, func(h plan.Host) bool { return h.KeyID != "" }) {
		f.Notef("warning: what the first release handed out is not listed, and stays valid until it ends or the CA is replaced")
	}
	if len(named) == 0 {
		return nil, badinput.Errorf("no kubeconfig has the name or the user %q; `sealer-seed certs --kubeconfigs` lists them", name)
	}
	var privileged []string
	revocable := lists.Filter(named, plan.Kubeconfig.Revocable)
	for _, k := range named {
		if k.Revocable() {
			names = append(names, k.Name)
		} else if k.Expires.After(time.Now()) {
			privileged = append(privileged, k.Name)
		}
	}
	if err := revokeEverywhere(ctx, f, hosts, v.Gateway, revocable); err != nil {
		return nil, err
	}
	if len(privileged) > 0 {
		return names, fmt.Errorf("%s still works: it is from before Kubernetes 1.29, and so in %s, which bypasses every check; replace the CA",
			plan.NameSome(privileged), plan.PrivilegedGroup)
	}
	return names, nil
}

// revokeEverywhere repeats the request, which changes nothing the second time, until no master is awaited.
func revokeEverywhere(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts, gateway *fleet.Host, kubeconfigs []plan.Kubeconfig) error {
	request := &api.RevokeRequest{KubeconfigsJson: api.Encode(kubeconfigs), By: operator()}
	began, told := time.Now(), false
	for {
		response, err := gateway.Cluster.Revoke(ctx, request)
		late := time.Since(began) > revocationTimeout
		awaited := strings.Join(response.GetAwaited(), "\n")
		switch {
		case status.Code(err) == codes.Unavailable && !late:
			v, err := hosts.AwaitView(ctx)
			if err != nil {
				return err
			}
			gateway = v.Gateway
		case err != nil || awaited == "":
			return gateway.Failed("revoke", err)
		case late:
			return fmt.Errorf("the revocation is recorded, but these masters may still take the kubeconfig until they have it:\n%s", awaited)
		case !told && time.Since(began) > 5*time.Second:
			told = true
			f.Notef("recorded; waiting for\n%s", awaited)
		}
		if !sleep.For(ctx, 300*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}
