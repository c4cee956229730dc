package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

// RotateOptions are the flags of rotate.
type RotateOptions struct {
	// Detach returns once the request is committed.
	Detach bool
	// Force retires the old keys although something depends on them.
	Force   bool
	Confirm Confirm
}

// Rotate replaces these keys, or else all, and leaves the old ones trusted. Run again meanwhile, it follows the rotation that is under way.
func Rotate(ctx context.Context, f *fleet.Fleet, keys []plan.Key, options RotateOptions) error {
	if err := planner.MayRotate(plan.Spec{}, keys); err != nil {
		return badinput.Wrap(err)
	}
	hosts, v, err := committedView(ctx, f)
	if err != nil {
		return err
	}
	keys = lists.Filter(plan.AllKeys, func(key plan.Key) bool { return len(keys) == 0 || slices.Contains(keys, key) })
	underWay := slices.Contains([]plan.RotationStage{plan.Trusting, plan.Issuing, plan.Refreshing}, v.Status.Keys.Stage)
	if !underWay || !slices.Equal(keys, v.Status.Keys.Rotating) {
		if err := beginRotation(ctx, f, v, keys, options.Confirm); err != nil {
			return err
		}
	}
	if options.Detach {
		return nil
	}
	return followRotation(ctx, f, hosts, plan.Issued)
}

func beginRotation(ctx context.Context, f *fleet.Fleet, v fleet.View, keys []plan.Key, confirm Confirm) (err error) {
	// This is not left to the leader: a rotation that has ended meanwhile has left the generation as it was.
	if last := v.Status.Keys; last.Stage == plan.Issued {
		return fmt.Errorf("the old keys of %s are still trusted; run `sealer-seed rotate --retire` first", plan.NameKeys(last.Rotating))
	} else if last.Stage != "" {
		return fmt.Errorf("a rotation of %s is under way; `sealer-seed status --watch` follows it", plan.NameKeys(last.Rotating))
	}
	if err := planner.MayRotate(v.Spec, keys); err != nil {
		return badinput.Wrap(err)
	}
	request := api.RotationRequest{Action: api.BeginRotation, Keys: keys, Seen: v.Status.Generation}
	if request.OwnCA, err = nextCA(f, v.Status, keys); err != nil {
		return err
	}
	if err := confirm("replace " + plan.NameKeys(keys) + " on every host, restarting what reads them, one master at a time"); err != nil {
		return err
	}
	_, err = askRotation(ctx, v, request)
	return err
}

// nextCA keeps a cluster that runs on the operator's CA from changing to one of its own making unasked.
func nextCA(f *fleet.Fleet, status plan.Status, keys []plan.Key) (*pki.CA, error) {
	if !slices.Contains(keys, plan.KubernetesCA) {
		return nil, nil
	}
	cert, err := ownCert(f)
	if cert == "" {
		return nil, err
	}
	if trusts(status, cert) {
		return nil, badinput.Errorf("spec.certificateAuthority is the cluster's CA already; name the next one there, "+
			"leave the field out to have one made, or name keys other than %s", plan.KubernetesCA)
	}
	return ownCA(f, cert)
}

// RetireKeys drops the old keys, once it has named what still depends on them.
func RetireKeys(ctx context.Context, f *fleet.Fleet, options RotateOptions) error {
	hosts, v, err := committedView(ctx, f)
	if err != nil {
		return err
	}
	if v.Status.Keys.Cancelled {
		return errors.New("the rotation was cancelled, so its new keys go and the old ones stay in use; run `sealer-seed rotate` once it is over")
	}
	if stage := v.Status.Keys.Stage; stage != plan.Checking && stage != plan.Retiring {
		if err := beginRetirement(ctx, f, v, options); err != nil {
			return err
		}
	}
	if options.Detach {
		return nil
	}
	return followRotation(ctx, f, hosts, "")
}

func beginRetirement(ctx context.Context, f *fleet.Fleet, v fleet.View, options RotateOptions) error {
	d, err := askRotation(ctx, v, api.RotationRequest{Action: api.ListDependents})
	if err != nil {
		return err
	}
	for _, group := range []struct {
		names []string
		line  string
	}{
		{d.Hosts, "host %s has not taken the new keys; let it catch up, or else run `sealer-seed apply` once it is back"},
		{d.Pods, "pod %s has run since before the new keys; restart it"},
		{d.Tokens, "Secret %s holds a token of the old key; make it anew, and restart what uses it"},
		{d.Kubeconfigs, "kubeconfig %s is from an old CA, and ends with that"},
		{d.Secrets, "Secret %s is stored under an old key, and is rewritten before that key goes"},
	} {
		for _, name := range group.names {
			f.Notef(group.line, name)
		}
	}
	if count := len(d.Hosts) + len(d.Pods) + len(d.Tokens); count > 0 && !options.Force {
		return fmt.Errorf("%d host(s), pod(s) or token(s) may need the old keys, and nothing was changed; see to them, or add --force", count)
	}
	keys := plan.NameKeys(v.Status.Keys.Rotating)
	what := "drop the old keys of " + keys + ", after which no kubeconfig, token or certificate of theirs is accepted"
	if err := options.Confirm(what); err != nil {
		return err
	}
	_, err = askRotation(ctx, v, api.RotationRequest{Action: api.RetireKeys, Seen: v.Status.Generation})
	return err
}

// cancelRotation drops new keys that have signed nothing yet, or calls off a retirement that has dropped nothing yet.
// In any other stage its error says why that would not be safe.
func cancelRotation(ctx context.Context, _ *fleet.Fleet, v fleet.View, _ plan.Operation) (outcome string, _ error) {
	if _, err := askRotation(ctx, v, api.RotationRequest{Action: api.CancelRotation}); err != nil {
		return "", err
	}
	if keys := v.Status.Keys; keys.Stage == plan.Checking && !keys.Cancelled {
		return "the retirement is called off; the new keys stay in use, and the old ones trusted", nil
	}
	return "the rotation is called off, and the keys that are in use stay; `sealer-seed status` shows what is left of it", nil
}

func askRotation(ctx context.Context, v fleet.View, request api.RotationRequest) (plan.Dependents, error) {
	request.By = operator()
	response, err := v.Gateway.Cluster.Rotate(ctx, &api.RotateRequest{RequestJson: api.Encode(request)}, api.LargeView())
	switch refusal := status.Convert(err); refusal.Code() {
	case codes.OK:
		return api.Decode[plan.Dependents](response.GetDependentsJson())
	case codes.InvalidArgument:
		err = badinput.Errorf("%s", refusal.Message())
	case codes.FailedPrecondition:
		err = errors.New(refusal.Message())
	case codes.Aborted:
		err = errors.New("someone else has just changed the cluster, and nothing was changed; run the command again")
	default:
		err = fmt.Errorf("%w\nrun the command again to resume", v.Gateway.Failed("ask for the rotation", err))
	}
	return plan.Dependents{}, err
}

// followRotation shows the cluster until the rotation rests, or is stuck. Workers that are off hold up neither.
func followRotation(ctx context.Context, f *fleet.Fleet, hosts fleet.Hosts, goal plan.RotationStage) (err error) {
	var v fleet.View
	var judge judge
	for {
		if v, err = hosts.NextView(ctx, v); err != nil {
			return err
		}
		f.Progress.Status(v.Status)
		stage := v.Status.Keys.Stage
		if stage.Rests() && stage != goal {
			return errors.New("the rotation was cancelled, or taken further, from elsewhere; `sealer-seed events` says by whom")
		}
		operation, _ := lists.Find(v.Status.Operations, func(o plan.Operation) bool { return o.Name == plan.RotateOperation })
		present := v.Status
		present.Hosts = lists.Filter(present.Hosts, func(h plan.HostStatus) bool { return !h.Unreachable || h.Roles[0] == plan.Master })
		over, err := judge.verdict(present, time.Now())
		switch {
		case over && (err != nil || stage.Rests()):
			return err
		case v.Status.Paused && !stage.Rests():
			return errors.New("the rotation waits, as " + operation.Halted)
		}
		if !sleep.For(ctx, pollIntervalFor(v.Status)) {
			return fmt.Errorf("stopped waiting: %w\nthe cluster goes on by itself (%s); the same command follows it again",
				context.Cause(ctx), operation.Detail)
		}
	}
}

// awaitRekeyed gives the hosts that had missed a retirement, and have just been enrolled again, the time to report.
// The wait that follows would take them for unreachable at once, and names those that are still so.
func (p proposal) awaitRekeyed(ctx context.Context, gateway *fleet.Host) {
	rekeyed := p.hosts.Reachable().Where(func(h *fleet.Host) bool { return h.Info.CACert != "" && h.Info.CACert != gateway.Info.CACert })
	ctx, cancel := context.WithTimeout(ctx, pauseTimeout)
	defer cancel()
	v := p.committed
	silent := func(h *fleet.Host) bool { return unheard(v.Status, h.Info.AgentID) }
	for slices.ContainsFunc(rekeyed, silent) && sleep.For(ctx, pollInterval) {
		if next, err := p.hosts.NextView(ctx, v); err == nil {
			v = next
		}
	}
}
