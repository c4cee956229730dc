package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/sealer-seed/sealer/coordinator/tasks"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
)

const (
	secretsStayReadable invariant = "every API server can read every Secret"
	mastersTrustAll     invariant = "the masters accept what any of them signs"
)

// keysIn gives the private keys that a master holds in a state.
func (w *world) keysIn(s fsm.State) pki.Kubernetes {
	keys := must(w.keys[s.KubernetesCA].Under(s.Keys.Trust))
	if s.Keys.Rotation.Stage == plan.Retiring {
		return keys
	}
	return keys.Only(s.Keys.Trust)
}

// rotate mirrors `sealer-seed rotate` for some of the keys or, where one is under way, its retirement or `cancel`.
func (w *world) rotate() bool {
	switch w.state().Keys.Rotation.Stage {
	case "":
		return w.beginRotation(lists.Filter(plan.AllKeys, func(plan.Key) bool { return w.chance(70) }))
	case plan.Issued:
		return w.retireKeys()
	}
	return w.leader != nil && w.leader.Commit(fsm.CancelRotation(true)) == nil
}

func (w *world) beginRotation(keys []plan.Key) bool {
	s := w.state()
	if w.leader == nil || !s.APIOpen || len(keys) == 0 {
		return false
	}
	change := fsm.BeginRotation{Seen: s.Stamp.Generation, Current: w.keysIn(s).Signers(keys), New: map[plan.Key]string{}}
	for _, key := range keys {
		if slices.Contains(plan.ControlPlaneKeys, key) {
			all, public, err := w.keys[s.KubernetesCA].WithNew(key, nil)
			check(err)
			w.keys[s.KubernetesCA], change.New[key] = all, public
		} else {
			change.Current[plan.AgentCA], change.Current[plan.GossipKey] = []string{"first"}, []string{"first"}
			change.New[key] = fmt.Sprint("made at ", w.now)
		}
	}
	return w.leader.Commit(change) == nil
}

func (w *world) retireKeys() bool {
	retired := w.leader != nil && w.leader.Commit(fsm.RetireKeys(w.state().Stamp.Generation)) == nil
	if retired {
		w.note("retire keys", "")
	}
	return retired
}

// keepKeysIn is what the leader makes of a restore.
func (w *world) keepKeysIn(restore *fsm.Restore, from *archive) {
	s := w.state()
	_, trust, err := w.keysIn(s).Restoring(s.Keys.Trust, w.keysIn(from.state))
	check(err)
	restore.Keys = s.Keys
	restore.Keys.Trust = trust
}

func (m *machine) secretsKeys() []string {
	return pki.SecretsKeysIn(m.fake.Text(plan.PKIDir + "/" + plan.EncryptSecrets))
}

// checkKeys has each API server write a Secret, and holds that all can read those and accept each other's signatures.
func (w *world) checkKeys() {
	if w.state().Keys.Trust == nil && len(w.sealedWith) > 0 {
		return
	}
	serving := lists.Filter(w.machines, func(m *machine) bool { return m.servesAPI() && len(m.secretsKeys()) > 0 })
	for _, m := range serving {
		w.sealedWith[m.secretsKeys()[0]] = true
	}
	for _, m := range serving {
		for key := range w.sealedWith {
			w.require(slices.Contains(m.secretsKeys(), key), secretsStayReadable, m.NodeName+" lacks a key")
		}
		for _, other := range serving {
			for _, file := range []string{"ca.crt", "etcd/ca.crt", "front-proxy-ca.crt", "sa.pub"} {
				signer, _, _ := strings.Cut(other.fake.Text(plan.PKIDir+"/"+file), "-----END")
				trusted := m.fake.Text(plan.PKIDir + "/" + file)
				w.require(trusted == "" || strings.Contains(trusted, signer), mastersTrustAll, m.NodeName+" refuses "+file+" of "+other.NodeName)
			}
		}
	}
}

// Get gives one Secret for each key that any is under.
func (kv etcdKV) Get(context.Context, string, ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	w, page := kv.client.from.world, &clientv3.GetResponse{}
	for _, key := range slices.Sorted(maps.Keys(w.sealedWith)) {
		page.Kvs = append(page.Kvs, &mvccpb.KeyValue{Key: []byte("/registry/secrets/a/b"), Value: []byte("k8s:enc:secretbox:v1:" + key + ":")})
	}
	return page, kv.client.requireQuorum()
}

// keyUsers is the API as a rotation sees it. It has no pods.
type keyUsers struct {
	tasks.KeyUsers
	world *world
}

func (keyUsers) AwaitCABundle(context.Context, []string) error { return nil }

func (keyUsers) ForgetCAs(context.Context, []string) error { return nil }

func (keyUsers) RestartNextPod(context.Context, []plan.Object, time.Time) (bool, error) {
	return true, nil
}

func (keyUsers) PodsFromBefore(context.Context, func(plan.Object) time.Time) ([]string, error) {
	return nil, nil
}

// RewriteSecrets may miss some, which only etcd can tell.
func (u keyUsers) RewriteSecrets(context.Context) error {
	w := u.world
	writer := first(w.machines, func(m *machine) bool { return m.servesAPI() && len(m.secretsKeys()) > 0 })
	if writer != nil && !w.chance(40) {
		w.sealedWith = map[string]bool{writer.secretsKeys()[0]: true}
	}
	return nil
}

// A storm is too short for a whole rotation, so here faults come in every stage of one.
func TestEveryStageOfARotationMeetsFaults(t *testing.T) {
	r := newReleases(t)
	faults := []string{"kill", "light a fuse", "power off", "power on", "depose", "drift", "restore", "add worker", "lose etcd data"}
	first := numberFromEnv(t, firstVariable, 0)
	for seed := first; seed < first+numberFromEnv(t, countVariable, defaultSchedules)/100+2; seed++ {
		w := simulate(t, r, schedule{seed: seed}, func(w *world) {
			w.settle()
			w.require(w.beginRotation(plan.AllKeys), converges, "no rotation begins")
			deck := deckOf(func(e event) bool { return slices.Contains(faults, e.name) })
			for storms := 0; storms < 4 && w.state().Keys.Rotation.Stage != ""; storms++ {
				w.stormy = true
				w.draw(deck, 0, 4)
				w.settleUntil(func(was, is fsm.State) bool { return was.Keys.Rotation.Stage != is.Keys.Rotation.Stage })
			}
			w.settle()
			w.require(len(w.state().Keys.Retired) == 2, converges, "the old CAs are not retired")
		})
		if w.violation.broken != "" {
			t.Errorf("seed %d broke %q: %s\n%s", seed, w.violation.broken, w.violation.detail, strings.Join(w.trace[max(0, len(w.trace)-60):], "\n"))
		}
	}
}
