package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	// recordTimeout is how long a kubeconfig or a backup waits for a leader that may be gone.
	recordTimeout = 3 * time.Second
	recordRetry   = 5 * time.Second
)

// issueForHost signs one of a member's certificates.
func (c *Coordinator) issueForHost(keys pki.Kubernetes, caller pki.Member, request *api.CredentialRequest) (string, error) {
	spec := c.lastKnown().State.Spec
	var groups []string
	// Only with this does the state remember the hosts that leave.
	if spec.CheckCredentials {
		groups = append(groups, plan.HostGroupPrefix+caller.ID)
	}
	switch request.GetPurpose() {
	case api.CredentialRequest_PURPOSE_KUBELET:
		return keys.IssueNode(caller.NodeName, request.GetPublicKey(), groups...)
	case api.CredentialRequest_PURPOSE_POD_NETWORK:
		return keys.IssueNode(caller.NodeName, request.GetPublicKey(), append(groups, plan.PodNetworkGroup)...)
	case api.CredentialRequest_PURPOSE_KUBELET_SERVING:
		h, known := spec.Host(caller.ID)
		if !known {
			return "", errors.New("this master's copy of the spec lacks the host")
		}
		return keys.IssueKubeletServer(h.NodeName, planner.KubeletNames(spec, h), request.GetPublicKey())
	}
	return "", fmt.Errorf("no credential is issued for %s", request.GetPurpose())
}

// IssueKubeconfig signs the certificate of a kubeconfig, and records that. It needs no quorum.
// The warning is set if there was nowhere to keep the record.
func (c *Coordinator) IssueKubeconfig(
	ctx context.Context,
	keys pki.Kubernetes,
	request *api.KubeconfigRequest,
) (*api.KubeconfigResponse, error) {
	now, lifetime := time.Now().UTC().Truncate(time.Second), time.Duration(request.GetLifetimeSeconds())*time.Second
	k, user := plan.Kubeconfig{User: request.GetUser(), Groups: request.GetGroups(), Issued: now, By: request.GetBy()}, request.GetUser()
	if user == "" {
		// These are the names in kubeadm's admin.conf.
		k.User, k.Groups, user, lifetime = plan.AdminUser, []string{"kubeadm:cluster-admins"}, "kubernetes-admin", plan.LongestKubeconfig
		if !c.bindsAdmins() {
			k.Groups = []string{plan.PrivilegedGroup}
		}
	}
	k.Name, k.Expires, k.Signer = k.User+"-"+request.GetId(), now.Add(lifetime), pki.SignerID(keys.CA.Cert)
	if k.ID() == "" {
		return nil, status.Errorf(codes.InvalidArgument, "%q is no ID of a kubeconfig", request.GetId())
	}
	cert, err := keys.IssueUser(user, append(slices.Clone(k.Groups), k.Group()), lifetime, request.GetPublicKey())
	if err != nil {
		return nil, err
	}
	response := &api.KubeconfigResponse{CaCert: []byte(cmp.Or(c.TrustedCAs(), keys.CA.Cert)), Cert: []byte(cert), RecordJson: api.Encode(k)}
	event := plan.Event{By: k.By, Text: fmt.Sprintf("issued the kubeconfig %q, until %s", k.Name, k.Expires.Format(time.RFC3339))}
	if len(k.Groups) > 0 {
		event.Details = []string{"groups: " + strings.Join(k.Groups, ", ")}
	}
	if c.noteHandout(ctx, event, k) {
		return response, nil
	}
	if err := c.editUnrecorded(func(held []plan.Kubeconfig) []plan.Kubeconfig { return append(held, k) }); err != nil {
		response.Warning = fmt.Sprintf("it could not be recorded, so only `sealer-seed revoke --unlisted %s` revokes it: %v", k.ID(), err)
	}
	return response, nil
}

// bindsAdmins reports whether kubeadm has bound a group of its own to cluster-admin, as it does from 1.29 on.
func (c *Coordinator) bindsAdmins() bool {
	if img := c.lastKnown().State.AddonImage; img.Kubernetes != "" {
		return !img.Before("1.29")
	}
	// The log is lost. This file came with the same release.
	_, err := os.Stat(plan.KubernetesDir + "/super-admin.conf")
	return err == nil
}

// noteBackup comes before the archive's first byte, as the keys are at its start.
func (c *Coordinator) noteBackup(ctx context.Context, request *api.BackupRequest) {
	text := "handed out a backup, not encrypted"
	if len(request.GetRecipients())+len(c.lastKnown().State.Spec.Backup.Recipients) > 0 {
		text = "handed out an encrypted backup"
	}
	c.noteHandout(ctx, plan.Event{By: request.GetBy(), Text: text})
}

// noteHandout puts the event in this host's own history if it cannot be committed.
func (c *Coordinator) noteHandout(ctx context.Context, event plan.Event, kubeconfigs ...plan.Kubeconfig) (committed bool) {
	self, _ := c.lastKnown().State.Spec.Host(c.config.Mesh.Self().ID)
	event.Kind, event.Host = plan.EventAccess, self.Address
	if c.record(ctx, event, kubeconfigs) == nil {
		return true
	}
	c.config.HostHistory.Event(event)
	return false
}

func (c *Coordinator) record(ctx context.Context, event plan.Event, kubeconfigs []plan.Kubeconfig) error {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	request := &api.RecordRequest{EventJson: api.Encode(event), KubeconfigsJson: api.Encode(kubeconfigs)}
	_, err := onLeader(ctx, c, false, api.Master_Record_FullMethodName, request, (*leaderTerm).takeRecord)
	return err
}

func (s masterService) Record(ctx context.Context, request *api.RecordRequest) (*api.RecordResponse, error) {
	return onLeader(ctx, s.Coordinator, true, api.Master_Record_FullMethodName, request, (*leaderTerm).takeRecord)
}

func (t *leaderTerm) takeRecord(request *api.RecordRequest) (*api.RecordResponse, error) {
	event, eventErr := api.Decode[plan.Event](request.GetEventJson())
	kubeconfigs, err := api.Decode[[]plan.Kubeconfig](request.GetKubeconfigsJson())
	if err := errors.Join(eventErr, err); err != nil {
		return nil, err
	}
	return &api.RecordResponse{}, t.CommitWithEvent(fsm.RecordKubeconfigs{Kubeconfigs: kubeconfigs, Now: time.Now().UTC()}, event)
}

// unrecordedPath holds the kubeconfigs that this master has issued with no leader, until there is one.
func (c *Coordinator) unrecordedPath() string {
	return filepath.Join(filepath.Dir(c.config.Dir), "kubeconfigs.json")
}

func (c *Coordinator) editUnrecorded(edit func([]plan.Kubeconfig) []plan.Kubeconfig) error {
	c.unrecorded.Lock()
	defer c.unrecorded.Unlock()
	held, _, err := record.Load[[]plan.Kubeconfig](c.unrecordedPath())
	if err != nil {
		return err
	}
	if held = edit(held); len(held) == 0 {
		return os.RemoveAll(c.unrecordedPath())
	}
	return record.Save(c.unrecordedPath(), held)
}

// recordLate is a Reconcile. The events are in the host's history already.
func (c *Coordinator) recordLate(ctx context.Context) error {
	sent, _, err := record.Load[[]plan.Kubeconfig](c.unrecordedPath())
	if err != nil {
		return fmt.Errorf("its record of the kubeconfigs that it issued without a leader is damaged; remove the file: %w", err)
	}
	if len(sent) == 0 || c.record(ctx, plan.Event{}, sent) != nil {
		return nil //nolint:nilerr // the status tells of a missing leader
	}
	// Others are only ever added at the end.
	return c.editUnrecorded(func(held []plan.Kubeconfig) []plan.Kubeconfig { return held[min(len(sent), len(held)):] })
}

// Kubeconfigs lists those that this master knows to have been issued, less those of a retired CA. It needs no quorum.
func (c *Coordinator) Kubeconfigs() ([]plan.Kubeconfig, error) {
	unrecorded, _, err := record.Load[[]plan.Kubeconfig](c.unrecordedPath())
	known := c.lastKnown()
	return lists.Filter(fsm.MergeKubeconfigs(known.State.Credentials.Kubeconfigs, unrecorded), known.mayAccept), err
}

// mayAccept goes by the CAs whose private keys are held, since those stay until the last host has dropped them.
func (c contents) mayAccept(k plan.Kubeconfig) bool {
	if c.Kubernetes == nil || k.Signer == "" || k.Signer == pki.SignerID(c.Kubernetes.CA.Cert) {
		return true
	}
	return slices.ContainsFunc(c.Kubernetes.Spare[plan.KubernetesCA], func(v pki.Version) bool { return pki.SignerID(v.Public) == k.Signer })
}

func (s clusterService) Revoke(ctx context.Context, request *api.RevokeRequest) (*api.RevokeResponse, error) {
	return forOperator(ctx, s, api.Cluster_Revoke_FullMethodName, request, (*leaderTerm).revoke)
}

func (t *leaderTerm) revoke(request *api.RevokeRequest) (*api.RevokeResponse, error) {
	named, err := api.Decode[[]plan.Kubeconfig](request.GetKubeconfigsJson())
	if err != nil {
		return nil, err
	}
	state := t.State()
	if err := state.Spec.MayRevoke(); err != nil {
		return nil, status.Error(codes.FailedPrecondition, "nothing was revoked: "+err.Error())
	}
	change, refused := fsm.RecordKubeconfigs{Now: time.Now().UTC()}, state.Revocations().Groups
	for _, k := range named {
		if k.ID() == "" {
			return nil, status.Errorf(codes.InvalidArgument, "%q is no name of a kubeconfig", k.Name)
		}
		if !slices.Contains(refused, k.Group()) {
			k.Revoked = change.Now
			change.Kubeconfigs = append(change.Kubeconfigs, k)
		}
	}
	if len(change.Kubeconfigs) > 0 {
		names := lists.Map(change.Kubeconfigs, func(k plan.Kubeconfig) string { return fmt.Sprintf("%q", k.Name) })
		event := plan.Event{Kind: plan.EventOperator, By: request.GetBy(), Text: "revoked the kubeconfig " + plan.NameSome(names)}
		if err := t.CommitWithEvent(change, event); err != nil {
			return nil, err
		}
	}
	return &api.RevokeResponse{Awaited: t.Desired().AwaitedRevocations(t.Observed())}, nil
}
