package tasks

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/internal/etcd"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
)

// rotationScene is the API and etcd of a cluster with one pod and one Secret.
type rotationScene struct {
	KeyUsers
	clientv3.KV
	*fakeLeader
	now, podStarted time.Time
	// sealedWith names the Secret's key, and rewrittenWith the one that it has after a rewrite.
	sealedWith, rewrittenWith string
	forgotten                 []string
}

// newRotationScene begins to change a key from the version "old" to "new", with no bridge.
func newRotationScene(t *testing.T, key plan.Key) *rotationScene {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	s := &rotationScene{fakeLeader: newLeader(t, 1), now: now, podStarted: now.Add(-time.Hour), sealedWith: "old", rewrittenWith: "new"}
	s.runner.Leader, s.runner.KeyUsers = s, func() (KeyUsers, error) { return s, nil }
	s.runner.Etcd = func([]plan.Host) (*etcd.Client, error) {
		client := clientv3.NewCtxClient(t.Context())
		client.KV = s
		return etcd.New(client), nil
	}
	s.state.APIOpen = true
	must(t, s.Commit(fsm.BeginRotation{Seen: 1, Current: plan.Trusted{key: {"old"}}, New: map[plan.Key]string{key: "new"}}))
	return s
}

func (s *rotationScene) Observed() planner.Observed { return planner.Observed{Now: s.now} }

func (s *rotationScene) Get(context.Context, string, ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	secret := &mvccpb.KeyValue{Key: []byte("/registry/secrets/a/b"), Value: []byte("k8s:enc:secretbox:v1:" + s.sealedWith + ":")}
	return &clientv3.GetResponse{Kvs: []*mvccpb.KeyValue{secret}}, nil
}

func (s *rotationScene) RewriteSecrets(context.Context) error {
	s.sealedWith = s.rewrittenWith
	return nil
}

func (*rotationScene) AwaitCABundle(context.Context, []string) error { return nil }

func (s *rotationScene) ForgetCAs(_ context.Context, fingerprints []string) error {
	s.forgotten = fingerprints
	return nil
}

func (s *rotationScene) PodsFromBefore(_ context.Context, since func(plan.Object) time.Time) (names []string, _ error) {
	if s.podStarted.Before(since(plan.Object{})) {
		names = []string{"a/pod"}
	}
	return names, nil
}

func (s *rotationScene) RestartNextPod(_ context.Context, _ []plan.Object, before time.Time) (bool, error) {
	noneLeft := !s.podStarted.Before(before)
	s.podStarted = s.now
	return noneLeft, nil
}

func (s *rotationScene) do(kind plan.TaskKind) error { return s.run(planner.Task{Kind: kind}) }

func (s *rotationScene) advanceTo(stage plan.RotationStage) {
	for s.State().Keys.Rotation.Stage != stage {
		if s.State().MayRetireKeys() == nil {
			must(s.t, s.Commit(fsm.RetireKeys(s.State().Stamp.Generation)))
		} else {
			must(s.t, s.do(plan.AdvanceRotation))
		}
	}
}

func TestNoKeyGoesWhileEtcdHoldsASecretUnderIt(t *testing.T) {
	s := newRotationScene(t, plan.SecretsKey)
	s.advanceTo(plan.Checking)
	if s.sealedWith != "new" {
		t.Error("the Secret was not rewritten")
	}
	// A restore has brought it back, and the API's rewrite misses it.
	s.sealedWith, s.rewrittenWith = "old", "old"
	if err := s.do(plan.AdvanceRotation); err == nil || len(s.State().Keys.Trust[plan.SecretsKey]) != 2 {
		t.Fatalf("got %v, and the keys %v", err, s.State().Keys.Trust)
	}
	s.rewrittenWith = "new"
	must(t, s.do(plan.AdvanceRotation))
	if keys := s.State().Keys.Trust[plan.SecretsKey]; !slices.Equal(keys, []string{"new"}) {
		t.Errorf("the keys are %v", keys)
	}
}

func TestACAWithNoBridgeSignsOnlyOnceEveryPodKnowsIt(t *testing.T) {
	s := newRotationScene(t, plan.KubernetesCA)
	must(t, s.do(plan.AwaitCABundle))
	if err := s.do(plan.AdvanceRotation); !errors.Is(err, kube.ErrNotYet) {
		t.Errorf("with an old pod it gives %v", err)
	}
	for _, finished := range []bool{false, true} {
		must(t, s.do(plan.RestartAddonPods))
		if got := s.State().Done[plan.RestartAddonPods] != ""; got != finished {
			t.Errorf("that the restarts are over is %v", got)
		}
	}
	s.advanceTo(plan.Retiring)
	must(t, s.do(plan.ForgetCAs))
	if !slices.Equal(s.forgotten, []string{plan.Fingerprint("old")}) {
		t.Errorf("aggregated API servers lose %v", s.forgotten)
	}
}

func TestEveryPodNeedsTheOldCAUntilTheNewIsSeenInItsNamespace(t *testing.T) {
	s := newRotationScene(t, plan.KubernetesCA)
	// The state is that after a restore.
	s.state.Keys.Rotation.Stage = plan.Issued
	if d, err := s.runner.Dependents(t.Context(), s.State()); err != nil || len(d.Pods) != 1 {
		t.Errorf("the dependents are %+v, %v", d, err)
	}
}

func TestOnlyTheKubeconfigsOfTheCAThatGoesAreNamed(t *testing.T) {
	s, cas := newRotationScene(t, plan.KubernetesCA), map[string]string{}
	for _, name := range []string{"retired", "old", "new"} {
		ca, err := pki.NewAgentCA(name)
		must(t, err)
		k := plan.Kubeconfig{Name: name, Signer: pki.SignerID(ca.Cert), Expires: s.now.Add(time.Hour)}
		cas[name], s.state.Credentials.Kubeconfigs = ca.Cert, append(s.state.Credentials.Kubeconfigs, k)
	}
	s.state.Keys.Trust[plan.KubernetesCA] = []string{cas["new"], cas["old"]}
	if d, err := s.runner.Dependents(t.Context(), s.State()); err != nil || !slices.Equal(d.Kubeconfigs, []string{"old"}) {
		t.Errorf("the dependents are %+v, %v", d, err)
	}
}
