package planner

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/kubeadm"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// checksChange has the API servers begin a check only after the rollout that gives the kubelets their certificates.
func (r *view) checksChange() fsm.Change {
	due := fsm.ChecksOf(r.Spec)
	if due == r.Checks || r.Paused || len(r.pending) > 0 || r.anyPassingSlot() {
		return nil
	}
	return fsm.SetChecks{Checks: due, Seen: r.Stamp.Generation}
}

// addCredentialFlags comes after the operator's own flags.
func (s cluster) addCredentialFlags(args map[string]string) {
	if s.VerifiesKubelets() {
		args["kubelet-certificate-authority"] = plan.PKIDir + "/ca.crt"
	}
	if s.RefusesRevoked() {
		// The file has the same modes, and the two flags exclude each other.
		delete(args, "authorization-mode")
		args["authorization-config"] = plan.AuthorizationConfig
	}
}

func (s cluster) servesCertificate() bool {
	return s.Spec.CheckCredentials && !s.Spec.HasOwnKubeletCA()
}

// addKubeletCredentials lays the operator's settings over ours.
func (s cluster) addKubeletCredentials(h plan.Host, node *kubeadm.Node, settings *kubeadm.KubeletSettings) {
	if s.servesCertificate() {
		file := values.Encode(plan.KubeletServingCertificate)
		fields := plan.Fields{"tlsCertFile": file, "tlsPrivateKeyFile": file}
		maps.Copy(fields, settings.Fields)
		settings.Fields = fields
	}
	if s.InheritsName(h) {
		// What the kubelet would get by itself lacks the host's group. kubeadm overwrites the field, so this is a flag.
		node.KubeletArgs = values.Merged(node.KubeletArgs, map[string]string{"rotate-certificates": "false"})
	}
}

func (s cluster) addWriteRevocations(b *builder) {
	if s.Spec.MayRevoke() == nil {
		b.addWith(plan.WriteRevocations, s.Revocations())
	}
}

func (s cluster) addAwaitRevocations(b *builder, h plan.Host) {
	if h.Role == plan.Master && s.Spec.MayRevoke() == nil {
		b.add(plan.AwaitRevocations)
	}
}

// withChecks has metrics-server applied again once it can verify the kubelets.
func (s cluster) withChecks(addons []Addon) []Addon {
	for i, a := range addons {
		if a.Kind == BuiltInAddon && a.Name == plan.MetricsServer && s.VerifiesKubelets() {
			addons[i].Digest = values.DigestOf(a.Digest, "verifies kubelets")
		}
	}
	return addons
}

// KubeletNames gives those of a kubelet's serving certificate. A host chooses its own node name and reports its own IPv6
// address, and the same CA vouches for the API. So a worker gets neither where it could pass for the API with it.
func KubeletNames(spec plan.Spec, h plan.Host) []string {
	names := []string{h.IP.String()}
	reserved := append(apiNames(spec, spec.Masters()...), "kubernetes", "kubernetes.default", "kubernetes.default.*")
	for _, m := range spec.Masters() {
		reserved = append(reserved, m.NodeName, m.Facts.IPv6.String())
	}
	free := func(name string) bool {
		return h.Role == plan.Master || !slices.ContainsFunc(reserved, func(pattern string) bool {
			matches, _ := path.Match(pattern, name) // no name has a bracket
			return matches
		})
	}
	if ip := h.Facts.IPv6; ip.IsValid() && !ip.IsLoopback() && !spec.Network.SvcCIDRv6.Contains(ip) && free(ip.String()) {
		names = append(names, ip.String())
	}
	// A node name of digits and dots would be taken for an address.
	if strings.Trim(h.NodeName, "0123456789.") != "" && free(h.NodeName) {
		names = append(names, h.NodeName)
	}
	return names
}

// AwaitedRevocations names the masters whose API servers are not known to refuse all that is revoked, each with the reason.
func (k *Desired) AwaitedRevocations(o Observed) (masters []string) {
	r, wanted := newView(k, o), k.state.Revocations().Digest()
	for _, h := range r.Spec.Masters() {
		held, report := r.Plans[h.ID], o.report(h.ID)
		listed, _ := plan.InputOf[plan.Revocations](held, plan.WriteRevocations)
		controlPlane, _ := plan.InputOf[plan.ControlPlaneInput](held, plan.WriteControlPlane)
		confirmed := listed.Digest() == wanted && controlPlane.RefusesRevoked && o.converged(held) && o.finished(h.ID, plan.AwaitRevocations)
		if confirmed || r.Slots[h.ID].Stage.Final() {
			continue
		}
		reason := "it has not confirmed that yet"
		switch {
		case r.held(h):
			reason = "it is in maintenance, and takes the list after `sealer-seed resume " + h.Address + "`"
		case !o.reports(h.ID):
			reason = "its agent does not report"
		case r.paused(h):
			reason = "it is paused; run `sealer-seed resume`"
		case report.Failure != nil:
			reason = report.Failure.Message
		case !controlPlane.RefusesRevoked:
			reason = "its API server is still to be updated; see `sealer-seed status`"
		}
		masters = append(masters, h.Address+": "+reason)
	}
	return masters
}

func (r *view) warnOfRevocations(status *plan.Status) {
	revoked := slices.ContainsFunc(r.Credentials.Kubeconfigs, func(k plan.Kubeconfig) bool {
		return !k.Revoked.IsZero() && k.Expires.After(r.o.Now)
	})
	if err := r.Spec.MayRevoke(); revoked && err != nil {
		status.Warnings = append(status.Warnings, "revoked kubeconfigs work again: "+err.Error())
	}
}

// changedChecks is for the review.
func changedChecks(committed, next plan.Spec) (changes []string) {
	if !committed.CheckCredentials && next.CheckCredentials {
		changes = append(changes, "give each kubelet a serving certificate, and then have the API servers check credentials")
	}
	if committed.MayVerifyKubelets() && !next.MayVerifyKubelets() {
		changes = append(changes, "stop verifying the kubelets against the cluster's CA")
	}
	obstacle := next.MayRevoke()
	if obstacle == nil {
		return changes
	}
	if committed.MayRevoke() == nil {
		changes = append(changes, "stop refusing revoked credentials: "+obstacle.Error())
	}
	members := committed.HostsByID()
	var going []string
	for _, h := range next.Hosts {
		removed := h.Removal == plan.Removed && members[h.ID].Removal != plan.Removed
		if removed || members[h.Replaces].ID != "" {
			going = append(going, cmp.Or(members[h.Replaces].Address, h.Address))
		}
	}
	if len(going) > 0 && next.CheckCredentials && !committed.StageOnly {
		changes = append(changes, fmt.Sprintf("the old kubelet certificate of %s stays valid: %v", plan.NameSome(going), obstacle))
	}
	return changes
}
