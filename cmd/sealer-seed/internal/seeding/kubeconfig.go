package seeding

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

type object = map[string]any

// Identity is whom a limited kubeconfig is for. With no User, it is the admin's.
type Identity struct {
	User   string
	Groups []string
	TTL    time.Duration
}

// refuseBuiltIn keeps a limited kubeconfig from the names that have rights without any grant of the operator's.
// system:masters bypasses RBAC altogether, and no certificate can be revoked.
func (who Identity) refuseBuiltIn() error {
	for _, name := range append([]string{who.User}, who.Groups...) {
		prefix, _, prefixed := strings.Cut(name, ":")
		if (prefixed && slices.Contains([]string{"system", "kubeadm", "sealer"}, prefix)) || name == "kube-apiserver-kubelet-client" {
			return fmt.Errorf(
				"%s is one of the cluster's own names, whose rights cannot be taken back; choose another, and grant it what it needs with a RoleBinding",
				name,
			)
		}
	}
	return nil
}

// Kubeconfig renders a kubeconfig. Its current context goes to server, or else to the
// controlPlaneEndpoint, or else to a master that answered; each master has a context too.
func (s *Session) Kubeconfig(ctx context.Context, who Identity, server string) ([]byte, error) {
	if err := who.refuseBuiltIn(); err != nil {
		return nil, InputError{err}
	}
	if err := s.find(ctx); err != nil {
		return nil, err
	}
	credential, source, err := first(ctx, s.masters(), func(ctx context.Context, t *target) (*api.KubeconfigResponse, error) {
		if _, err := s.describeMember(ctx, t); err != nil {
			return nil, err
		}
		credential, err := t.credential(ctx, who)
		return credential, t.failed("get the credential", err)
	})
	if err != nil {
		_, _, cause := s.probeCluster(ctx)
		return nil, cmp.Or(cause, err)
	}

	name, user := s.File.Name, s.File.Name+"-"+cmp.Or(who.User, "admin")
	var clusters, contexts []object
	add := func(name string, cluster object) {
		cluster["certificate-authority-data"] = credential.GetCaCert()
		clusters = append(clusters, object{"name": name, "cluster": cluster})
		contexts = append(contexts, object{"name": name, "context": object{"cluster": name, "user": user}})
	}
	if server != "" {
		add(name, object{"server": "https://" + server, "tls-server-name": "kubernetes"})
	} else if endpoint := s.File.ControlPlaneEndpoint; endpoint != "" {
		add(name, object{"server": "https://" + endpoint})
	} else if source.Via != nil {
		add(name, object{"server": "https://" + source.Via.APIEndpoint})
	} else {
		add(name, source.dialledAPI(ctx))
	}
	for _, t := range s.masters() {
		add(name+"@"+t.Name, t.api(t.Address))
	}
	return yaml.Marshal(object{
		"apiVersion":      "v1",
		"kind":            "Config",
		"current-context": name,
		"clusters":        clusters,
		"contexts":        contexts,
		"users": []object{
			{"name": user, "user": object{"client-certificate-data": credential.GetCert(), "client-key-data": credential.GetKey()}},
		},
	})
}

// credential makes a user's key here, so only its public half travels.
func (t *target) credential(ctx context.Context, who Identity) (*api.KubeconfigResponse, error) {
	if who.User == "" {
		return api.NewHostClient(t.agent()).Kubeconfig(ctx, &api.KubeconfigRequest{})
	}
	key, err := pki.NewKeyPair()
	if err != nil {
		return nil, err
	}
	issued, err := api.NewHostClient(t.agent()).IssueUser(ctx, &api.IssueUserRequest{
		User: who.User, Groups: who.Groups, LifetimeSeconds: int64(who.TTL.Seconds()), PublicKey: key.Public,
	})
	return &api.KubeconfigResponse{CaCert: issued.GetCaCert(), Cert: issued.GetCert(), Key: []byte(key.Private)}, err
}

func (t *target) api(address string) object {
	return object{"server": "https://" + cmp.Or(t.APIEndpoint, net.JoinHostPort(address, strconv.Itoa(plan.APIServerPort)))}
}

// dialledAPI uses the address that SSH used, since the Clusterfile's may be an alias that only SSH knows.
func (t *target) dialledAPI(ctx context.Context) object {
	host, err := t.connect(ctx)
	if err != nil || !host.RemoteIP().IsValid() || host.RemoteIP().String() == t.Address {
		return t.api(t.Address)
	}
	cluster := t.api(host.RemoteIP().String())
	cluster["tls-server-name"] = "kubernetes"
	return cluster
}
