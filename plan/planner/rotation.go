package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/values"
	"github.com/sealer-seed/sealer/plan/lists"
)

// A rotation's stage is part of the inputs of the control plane and the kubelet, so hosts take it in rollout slots. The agents'
// own keys come with the member list, and restart nothing. The task AdvanceRotation ends a stage once every host has it.

// keysOfPods lists the keys that each static pod reads only as it starts.
var keysOfPods = map[string][]plan.Key{
	plan.APIServerPod:         plan.ControlPlaneKeys,
	plan.ControllerManagerPod: {plan.KubernetesCA, plan.ServiceAccountKey},
	plan.SchedulerPod:         {plan.KubernetesCA},
}

// withTrust leaves the digest of a static pod whose keys were never rotated as it is.
func (s cluster) withTrust(input plan.ControlPlaneInput) plan.ControlPlaneInput {
	input.Trust, input.Bridge = s.Keys.Trust.Of(plan.ControlPlaneKeys...), s.Keys.Rotation.Bridge(plan.KubernetesCA)
	for pod, keys := range keysOfPods {
		if read := input.Trust.Of(keys...); read != nil {
			input.Pods[pod] = values.DigestOf(input.Pods[pod], read)
		}
	}
	// etcd loads its own certificates anew, so it restarts only for another set of CAs.
	if cas := input.Trust[plan.EtcdCA]; cas != nil {
		input.Pods[plan.EtcdPod] = values.DigestOf(input.Pods[plan.EtcdPod], slices.Sorted(slices.Values(cas)))
	}
	return input
}

func (s cluster) controllerManager() plan.Component {
	c := s.Spec.Kubernetes.ControllerManager
	if s.Keys.Trust[plan.KubernetesCA] != nil {
		c.Args = values.Merged(map[string]string{"cluster-signing-cert-file": plan.PKIDir + "/" + plan.SignerFile}, c.Args)
	}
	return c
}

// withHeldCAs keeps ca.crt and the API proxy in step with the components, whose inputs may wait for a rollout slot.
func (s cluster) withHeldCAs(p plan.Plan) plan.Plan {
	if _, runsKubelet := p.Step(plan.StartKubelet); !runsKubelet {
		return p
	}
	for i, step := range p.Steps {
		if proxy, is := step.Input.(plan.APIProxyInput); is {
			proxy.CACert = cmp.Or(p.TrustedCAs(), s.KubernetesCA)
			p.Steps[i].Input = proxy
		}
	}
	return p
}

// takesKeysBesideAbsentWorkers lets workers take new keys, one at a time, while others are down. That stops no pod,
// and a host that is off must not keep a cluster on keys that have leaked.
func (r *view) takesKeysBesideAbsentWorkers(h plan.Host) bool {
	if r.Keys.Trust == nil || r.workersDown == 0 || r.workersInSlot+r.workersUnderRepair > 0 || len(r.pending[h.ID].acts) != 1 {
		return false
	}
	held, _ := plan.InputOf[plan.KubeletInput](r.Plans[h.ID], plan.StartKubelet)
	wanted := r.kubeletInput(h)
	otherKeys := held.CAs != wanted.CAs || held.Tokens != wanted.Tokens
	held.CAs, held.Tokens = wanted.CAs, wanted.Tokens
	return otherKeys && !r.pending[h.ID].upgrades && values.SameJSON(held, wanted)
}

// hasTakenKeys reports whether a host is known to run with the keys of the current stage.
func (r *view) hasTakenKeys(h plan.Host) bool {
	held, report, trust := r.Plans[h.ID], r.o.report(h.ID), r.Keys.Trust
	if h.Leaves() || r.needsSlot(h) || r.Slots[h.ID].Stage != "" || held.Awaits != "" || len(held.Steps) == 0 || !r.o.converged(held) {
		return false
	}
	if trust[plan.AgentCA] != nil && report.AgentKeys != plan.AgentDigest(trust.Bundle(plan.AgentCA), trust[plan.GossipKey]) {
		return false
	}
	// A backup, and a log that is rebuilt, have the keys of a master's checkpoint.
	return h.Role == plan.Worker || report.CheckpointGeneration >= r.Keys.Rotation.Generation
}

// hostsWithoutKeys lists those that the stage waits for, and the workers that it leaves behind.
func (r *view) hostsWithoutKeys() (awaited, absent []string) {
	for _, h := range r.Spec.Hosts {
		switch {
		case r.hasTakenKeys(h) || (h.Role == plan.Worker && h.Leaves()):
			continue
		case h.Role == plan.Worker && r.o.Nodes != nil && r.dead(h):
			absent = append(absent, h.Address)
		default:
			awaited = append(awaited, h.Address)
		}
	}
	return awaited, absent
}

// HostsOnOldKeys lists the hosts that are not known to have taken the new ones.
func (k *Desired) HostsOnOldKeys(o Observed) []string {
	return slices.Concat(newView(k, o).hostsWithoutKeys())
}

func (r *view) rotationTasks() (tasks []Task) {
	if r.Keys.Trust == nil || r.Paused {
		return nil
	}
	rotation := r.Keys.Rotation
	// A cancellation waits for no host, since it may be what frees one.
	if rotation.Cancelled && rotation.Stage == plan.Checking {
		return []Task{{Kind: plan.AdvanceRotation}}
	}
	// A master that leaves keeps the keys that it has.
	if r.mastersBusy || slices.ContainsFunc(r.Spec.Masters(), plan.Host.Leaves) {
		return nil
	}
	if digest := values.DigestOf(r.Restored, r.Keys.Retired); len(r.Keys.Retired) > 0 && r.Done[plan.ForgetCAs] != digest {
		tasks = append(tasks, Task{Kind: plan.ForgetCAs, Digest: digest})
	}
	if r.Keys.Trust[plan.KubernetesCA] != nil {
		if r.Keys.Published.IsZero() {
			tasks = append(tasks, Task{Kind: plan.AwaitCABundle})
		} else if r.Done[plan.RestartAddonPods] != AddonPodsDigest(r.State) {
			tasks = append(tasks, Task{Kind: plan.RestartAddonPods})
		}
	}
	if rotation.Stage.Rests() || len(tasks) > 0 {
		return tasks
	}
	if awaited, _ := r.hostsWithoutKeys(); len(awaited) > 0 {
		return nil
	}
	// This is the last moment at which no Secret and no certificate is under a new key. An archive holds none of the agents' keys.
	needsBackup := rotation.Stage == plan.Trusting && slices.ContainsFunc(plan.ControlPlaneKeys, rotation.Has)
	if digest := values.DigestOf(rotation.Generation); needsBackup && r.Done[plan.BackUpForRotation] != digest {
		return []Task{{Kind: plan.BackUpForRotation, Digest: digest}}
	}
	return []Task{{Kind: plan.AdvanceRotation}}
}

// AddonPodsDigest is what RestartAddonPods commits with FinishTask, once no pod is left to restart.
func AddonPodsDigest(s fsm.State) string { return values.DigestOf(s.Keys.Published) }

// AddonAccounts lists the service accounts of the addons that the installer itself brings.
func AddonAccounts(s fsm.State) (accounts []plan.Object) {
	for _, a := range (cluster{s}).allAddons() {
		if a.Kind != CommandAddon && a.Kind != ManifestAddon && a.Kind != ChartAddon {
			accounts = append(accounts, lists.Filter(s.Addons[a.Name].Objects, func(o plan.Object) bool { return o.Kind == "ServiceAccount" })...)
		}
	}
	return accounts
}

var stageDetails = map[plan.RotationStage]string{
	plan.Trusting:   "hosts learn to trust the new keys",
	plan.Issuing:    "hosts change to the new keys",
	plan.Refreshing: "tokens and Secrets are renewed",
	plan.Issued:     "the new keys are in use, and the old ones still trusted",
	plan.Checking:   "no key goes while etcd holds anything under it",
	plan.Retiring:   "hosts drop the keys that are not in use",
}

func (r *view) reportRotation(status *plan.Status) {
	rotation := r.Keys.Rotation
	status.Keys = plan.KeyStatus{
		Stage: rotation.Stage, Rotating: rotation.Keys, CAs: lists.Map(r.Keys.Trust[plan.KubernetesCA], plan.Fingerprint),
		Cancelled: rotation.Cancelled,
	}
	if rotation.Stage == "" {
		return
	}
	awaited, absent := r.hostsWithoutKeys()
	operation := plan.Operation{
		Name: plan.RotateOperation, Detail: plan.NameKeys(rotation.Keys) + ": " + stageDetails[rotation.Stage],
		Done: len(r.Spec.Hosts) - len(awaited) - len(absent), Total: len(r.Spec.Hosts),
	}
	if len(awaited) > 0 && !rotation.Stage.Rests() {
		operation.Detail += "; waiting for " + plan.NameSome(awaited)
	}
	if len(absent) > 0 {
		operation.Detail += "; going on without " + plan.NameSome(absent)
	}
	switch {
	case rotation.Stage == plan.Issued:
		operation.Detail += " until `sealer-seed rotate --retire`"
	case r.Paused:
		operation.Halted = "the cluster is paused; run `sealer-seed resume`"
	case r.halted():
		operation.Halted = "a host went back to its old settings; see its error"
	}
	status.Operations = append(status.Operations, operation)
}

func narrateRotation(s fsm.State, change fsm.AdvanceRotation) plan.Event {
	next, _ := s.Apply(change) // the event of a change that is refused goes with it
	detail := cmp.Or(stageDetails[next.Keys.Rotation.Stage], "it is over, and only the keys in use are trusted")
	return plan.Event{Kind: plan.EventRollout, Text: "the rotation of " + plan.NameKeys(s.Keys.Rotation.Keys) + ": " + detail}
}

// keyFlags lists, by component, the flags that name a key's files. With another file there, the component would miss the rotation.
func keyFlags(k plan.Kubernetes) map[plan.Key]map[string]string {
	flags := map[plan.Key]map[string]string{}
	note := func(key plan.Key, component string, c plan.Component, flag, file string) {
		if value, given := c.Args[flag]; given && value != plan.PKIDir+"/"+file {
			flags[key] = values.With(flags[key], component+".extraArgs."+flag, value)
		}
	}
	note(plan.KubernetesCA, "apiServer", k.APIServer, "client-ca-file", "ca.crt")
	note(plan.KubernetesCA, "controllerManager", k.ControllerManager, "root-ca-file", "ca.crt")
	note(plan.KubernetesCA, "controllerManager", k.ControllerManager, "cluster-signing-cert-file", plan.SignerFile)
	note(plan.KubernetesCA, "kubelet", k.Kubelet, "client-ca-file", "ca.crt")
	note(plan.EtcdCA, "apiServer", k.APIServer, "etcd-cafile", "etcd/ca.crt")
	note(plan.EtcdCA, "etcd", k.Etcd, "trusted-ca-file", "etcd/ca.crt")
	note(plan.EtcdCA, "etcd", k.Etcd, "peer-trusted-ca-file", "etcd/ca.crt")
	note(plan.FrontProxyCA, "apiServer", k.APIServer, "requestheader-client-ca-file", "front-proxy-ca.crt")
	note(plan.ServiceAccountKey, "apiServer", k.APIServer, "service-account-key-file", "sa.pub")
	note(plan.ServiceAccountKey, "apiServer", k.APIServer, "service-account-signing-key-file", "sa.key")
	note(plan.SecretsKey, "apiServer", k.APIServer, "encryption-provider-config", plan.EncryptSecrets)
	return flags
}

// MayRotate refuses keys that are unknown, or that the spec has taken out of the installer's hands.
func MayRotate(s plan.Spec, keys []plan.Key) error {
	var refused []error
	own := keyFlags(s.Kubernetes)
	for _, key := range keys {
		if !slices.Contains(plan.AllKeys, key) {
			return fmt.Errorf("there is no key %q; name any of %s", key, plan.NameKeys(plan.AllKeys))
		}
		for _, flag := range slices.Sorted(maps.Keys(own[key])) {
			refused = append(refused, fmt.Errorf(
				"%s cannot be rotated while kubernetes.%s names a file of your own; remove that flag, or name the other keys", key, flag))
		}
	}
	// The proof that no Secret is under the old key is read from the cluster's own etcd.
	if slices.Contains(keys, plan.SecretsKey) && strings.Contains(s.Kubernetes.APIServer.Args["etcd-servers-overrides"], "/secrets#") {
		refused = append(refused, fmt.Errorf(
			"%s cannot be rotated while kubernetes.apiServer.extraArgs.etcd-servers-overrides keeps Secrets in another etcd; name the other keys",
			plan.SecretsKey))
	}
	return errors.Join(refused...)
}
