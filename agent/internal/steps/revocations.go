package steps

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

func init() {
	defineWith(plan.WriteRevocations, job.writeRevocationsIfAble, brief, seeAgentLog)
	define(plan.AwaitRevocations, job.awaitRevocations, brief, "see the API server's log, under /var/log/pods on the host")
}

const (
	refusalKubeconfig = plan.PKIDir + "/sealer-refusal.conf"
	// revocationsPerWebhook keeps an expression under CEL's limit of 100,000 characters, even with the longest node names.
	revocationsPerWebhook = 250
)

// writeRevocationsIfAble holds up no API server that has some list to start with, as on a paused master. awaitRevocations tells of that.
func (j job) writeRevocationsIfAble(_ context.Context, revoked plan.Revocations) error {
	err := j.writeRevocations(revoked)
	if j.Host.Exists(plan.AuthorizationConfig) {
		return nil
	}
	return err
}

func (j job) writeRevocations(revoked plan.Revocations) error {
	// Whoever else took the port could answer that a request is allowed. Without the certificate every call fails, which refuses too.
	cluster := &clientcmdapi.Cluster{Server: "https://" + plan.Mirror().String() + plan.RefusalPath}
	text, _ := j.Host.ReadFile(nodeservices.MirrorCertificate(plan.NodeServices))
	if cert, err := pki.ParseCertificate(string(text)); err == nil {
		cluster.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})
	}
	if err := j.writeKubeconfig(host.File{Path: refusalKubeconfig, Mode: 0o600}, cluster, &clientcmdapi.AuthInfo{}); err != nil {
		return err
	}
	config := api.Encode(authorizationConfig(revoked, j.plan.Image))
	if err := j.Host.Write(host.File{Path: plan.AuthorizationConfig, Mode: 0o600}, string(config)); err != nil {
		return err
	}
	return j.Host.Journal.Write(func(e *journal.Entries) { e.Revocations = revoked.Digest() })
}

// authorizationConfig puts webhooks before kubeadm's two modes. The API server itself picks out the revoked, and calls
// a webhook for no other request. The answer only gives the refusal its words: a call that fails refuses as well.
func authorizationConfig(revoked plan.Revocations, img plan.Image) table {
	var authorizers []table
	for i, condition := range refusalConditions(revoked) {
		authorizers = append(authorizers, table{"type": "Webhook", "name": fmt.Sprint("sealer-revoked-", i), "webhook": table{
			"timeout": "2s", "authorizedTTL": "1m", "unauthorizedTTL": "1m", "failurePolicy": "Deny",
			"subjectAccessReviewVersion": "v1", "matchConditionSubjectAccessReviewVersion": "v1",
			"connectionInfo":  table{"type": "KubeConfigFile", "kubeConfigFile": refusalKubeconfig},
			"matchConditions": []table{{"expression": condition}},
		}})
	}
	// The API server of the minor before reads this file too, until its upgrade restarts it. v1 came with 1.32.
	version := "v1"
	if img.Before("1.33") {
		version = "v1beta1"
	}
	return table{
		"apiVersion": "apiserver.config.k8s.io/" + version, "kind": "AuthorizationConfiguration",
		"authorizers": append(authorizers, table{"type": "Node", "name": "node"}, table{"type": "RBAC", "name": "rbac"}),
	}
}

// refusalConditions are in CEL. An error in one would refuse anybody, so none reads a field that may be missing,
// and a user's own groups, of which there may be thousands, are not looked up in the list.
func refusalConditions(revoked plan.Revocations) (conditions []string) {
	list := func(items []string) string { return "[" + strings.Join(lists.Map(items, strconv.Quote), ", ") + "]" }
	groups, users := revoked.Groups, lists.Map(revoked.NodeNames, func(name string) string { return "system:node:" + name })
	for len(groups)+len(users) > 0 {
		var terms []string
		if n := min(len(groups), revocationsPerWebhook); n > 0 {
			terms = append(terms, fmt.Sprintf("request.groups.exists(g, g.startsWith(%q) && g in %s)", plan.OwnGroupPrefix, list(groups[:n])))
			groups = groups[n:]
		}
		if n := min(len(users), revocationsPerWebhook); n > 0 {
			terms = append(terms,
				fmt.Sprintf("(request.user in %s && !request.groups.exists(g, g.startsWith(%q)))", list(users[:n]), plan.HostGroupPrefix))
			users = users[n:]
		}
		if len(conditions) == 0 {
			terms = append(
				terms,
				fmt.Sprintf("(has(request.nonResourceAttributes) && request.nonResourceAttributes.path == %q)", proofPath(revoked)),
			)
		}
		conditions = append(conditions, strings.Join(terms, " || "))
	}
	return conditions
}

// isRefused reports whether the API would take a client certificate for that of an earlier host of this name.
func (j job) isRefused(c credential, text []byte) bool {
	kubelet, _ := plan.InputOf[plan.KubeletInput](j.plan, plan.StartKubelet)
	if !kubelet.InheritsName || c.kubeconfig == "" {
		return false
	}
	cert, err := pki.ParseCertificate(string(text))
	return err != nil || !slices.Contains(cert.Subject.Organization, plan.HostGroupPrefix+j.plan.Host.ID)
}

// proofPath is refused as revoked only by an API server that has loaded this list.
func proofPath(revoked plan.Revocations) string { return "/sealer/revocations/" + revoked.Digest() }

// awaitRevocations asks this master's API server once for each list. It reloads the file by itself, and keeps the old list if that fails.
func (j job) awaitRevocations(ctx context.Context) error {
	revoked, _ := plan.InputOf[plan.Revocations](j.plan, plan.WriteRevocations)
	if err := j.writeRevocations(revoked); err != nil {
		return err
	}
	controlPlane, _ := plan.InputOf[plan.ControlPlaneInput](j.plan, plan.WriteControlPlane)
	if !controlPlane.RefusesRevoked || len(revoked.Groups)+len(revoked.NodeNames) == 0 || j.loadedRevocations == revoked.Digest() {
		return nil
	}
	// The admin's may be in the group that bypasses authorization.
	config, err := clientcmd.BuildConfigFromFlags("", j.Host.Path(kubeconfigPath("scheduler")))
	if err != nil {
		return err
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return err
	}
	url := "https://" + netip.AddrPortFrom(j.plan.Host.IP, plan.APIServerPort).String() + proofPath(revoked)
	return await(ctx, func(ctx context.Context) error {
		body, err := j.Host.Network.Get(ctx, tlsConfig, url)
		answer, answered := errors.AsType[host.StatusError](err)
		if err != nil && !answered {
			return err
		}
		// 500 is how it refuses when the node services do not answer.
		if answer.Code != http.StatusInternalServerError && !strings.Contains(body, plan.RefusalReason) {
			return errors.New("the API server has not loaded " + plan.AuthorizationConfig)
		}
		j.loadedRevocations = revoked.Digest()
		return nil
	})
}
