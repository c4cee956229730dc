package tasks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// KeyUsers is the part of kube.Client that a rotation uses.
type KeyUsers interface {
	AwaitCABundle(ctx context.Context, cas []string) error
	RestartNextPod(ctx context.Context, accounts []plan.Object, before time.Time) (noneLeft bool, _ error)
	PodsFromBefore(ctx context.Context, since func(account plan.Object) time.Time) ([]string, error)
	TokensSignedBy(ctx context.Context, publicKey string) ([]string, error)
	ForgetCAs(ctx context.Context, fingerprints []string) error
	RewriteSecrets(context.Context) error
}

func withKeyUsers(run func(job, context.Context, KeyUsers) error) definition {
	return func(j job, ctx context.Context) error {
		api, err := j.KeyUsers()
		if err != nil {
			return err
		}
		return run(j, ctx, api)
	}
}

func (j job) awaitCABundle(ctx context.Context, api KeyUsers) error {
	if err := api.AwaitCABundle(ctx, j.state.Keys.Trust[plan.KubernetesCA]); err != nil {
		return err
	}
	return j.Commit(fsm.PublishCAs{Seen: j.state.Stamp.Generation, At: j.Observed().Now.UTC()})
}

// restartAddonPods replaces one pod in each run, so a large cluster's rotation goes on for as long as it makes progress.
func (j job) restartAddonPods(ctx context.Context, api KeyUsers) (err error) {
	published, noneLeft := j.state.Keys.Published, true
	// A time that is still to come was noted by a clock that was ahead. Each new pod would count as old.
	if !published.After(j.Observed().Now.Add(time.Minute)) {
		noneLeft, err = api.RestartNextPod(ctx, planner.AddonAccounts(j.state), published)
	}
	if err != nil || !noneLeft {
		return err
	}
	return j.Commit(fsm.FinishTask{Kind: plan.RestartAddonPods, Digest: planner.AddonPodsDigest(j.state)})
}

func (j job) forgetCAs(ctx context.Context, api KeyUsers) error {
	return api.ForgetCAs(ctx, j.state.Keys.Retired)
}

// advanceRotation does what is left of a stage once the hosts have carried it out.
func (j job) advanceRotation(ctx context.Context, api KeyUsers) (err error) {
	switch r := j.state.Keys.Rotation; {
	case r.Stage == plan.Trusting && r.Has(plan.KubernetesCA) && r.Bridges[plan.KubernetesCA] == "":
		err = j.requireNewPods(ctx, api)
	case r.Stage == plan.Refreshing || r.Stage == plan.Checking:
		err = j.freeSecretsKeys(ctx, api)
	}
	if err != nil {
		return err
	}
	return j.Commit(fsm.AdvanceRotation{Seen: j.state.Stamp.Generation, At: j.Observed().Now.UTC()})
}

// requireNewPods is for a CA that cannot vouch for its successor. A pod that knows only the old would lose the API in the next stage.
func (j job) requireNewPods(ctx context.Context, api KeyUsers) error {
	pods, err := api.PodsFromBefore(ctx, func(plan.Object) time.Time { return j.state.Keys.Published })
	if err == nil && len(pods) > 0 {
		err = fmt.Errorf(
			"%w: the old CA cannot sign the new, so restart the pods that know only the old: %s",
			kube.ErrNotYet,
			plan.NameSome(pods),
		)
	}
	return err
}

// freeSecretsKeys succeeds only once etcd itself has shown that no Secret is under a key that is to go.
func (j job) freeSecretsKeys(ctx context.Context, api KeyUsers) error {
	left, err := j.secretsUnderSpareKeys(ctx, j.state)
	if err != nil || len(left) == 0 {
		return err
	}
	if err := api.RewriteSecrets(ctx); err != nil {
		return err
	}
	left, err = j.secretsUnderSpareKeys(ctx, j.state)
	if err == nil && len(left) > 0 {
		err = fmt.Errorf("the old key stays, as etcd still holds these Secrets under it: %s", plan.NameSome(left))
	}
	return err
}

func (r Runner) secretsUnderSpareKeys(ctx context.Context, state fsm.State) ([]string, error) {
	if !state.Keys.Rotation.Has(plan.SecretsKey) {
		return nil, nil
	}
	client, err := r.Etcd(state.StayingEtcdVoters())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.SecretsUnder(ctx, state.Keys.Trust[plan.SecretsKey][1:])
}

// Dependents asks the API and etcd what still needs the old keys of a rotation that has issued the new. It leaves the hosts out.
func (r Runner) Dependents(ctx context.Context, state fsm.State) (d plan.Dependents, _ error) {
	api, err := r.KeyUsers()
	if err != nil {
		return d, err
	}
	rotation, ours := state.Keys.Rotation, planner.AddonAccounts(state)
	for _, k := range state.Credentials.Kubeconfigs {
		ends := rotation.Has(plan.KubernetesCA) && k.Signer == pki.SignerID(state.Keys.Trust[plan.KubernetesCA][1])
		if ends && k.Revoked.IsZero() && k.Expires.After(r.Observed().Now) {
			d.Kubeconfigs = append(d.Kubeconfigs, k.Name)
		}
	}
	d.Pods, err = api.PodsFromBefore(ctx, func(account plan.Object) (since time.Time) {
		if rotation.Has(plan.KubernetesCA) {
			// After a restore no pod is known to have the new CA until its namespace is seen to.
			since = cmp.Or(state.Keys.Published, r.Observed().Now)
		}
		// The installer's own addons are known to read their token again.
		if rotation.Has(plan.ServiceAccountKey) && !slices.Contains(ours, account) && rotation.Issued.After(since) {
			since = rotation.Issued
		}
		return since
	})
	if err == nil && rotation.Has(plan.ServiceAccountKey) {
		d.Tokens, err = api.TokensSignedBy(ctx, state.Keys.Trust[plan.ServiceAccountKey][1])
	}
	if err == nil {
		d.Secrets, err = r.secretsUnderSpareKeys(ctx, state)
	}
	return d, err
}
