package seeding

import (
	"cmp"
	"context"
	"net"
	"strconv"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

type object = map[string]any

// Kubeconfig renders an admin kubeconfig. Its current context goes to the
// controlPlaneEndpoint, or else to a master that answered; each master has a context too.
func (s *Session) Kubeconfig(ctx context.Context) ([]byte, error) {
	if err := s.find(ctx); err != nil {
		return nil, err
	}
	admin, source, err := first(ctx, s.masters(), func(ctx context.Context, t *target) (*api.KubeconfigResponse, error) {
		if _, err := s.describeMember(ctx, t); err != nil {
			return nil, err
		}
		admin, err := api.NewHostClient(t.agent()).Kubeconfig(ctx, &api.KubeconfigRequest{})
		return admin, t.failed("read the admin credential", err)
	})
	if err != nil {
		_, _, cause := s.explainSilence(ctx)
		return nil, cmp.Or(cause, err)
	}

	name, user := s.File.Name, s.File.Name+"-admin"
	var clusters, contexts []object
	add := func(name string, cluster object) {
		cluster["certificate-authority-data"] = admin.GetCaCert()
		clusters = append(clusters, object{"name": name, "cluster": cluster})
		contexts = append(contexts, object{"name": name, "context": object{"cluster": name, "user": user}})
	}
	if endpoint := s.File.ControlPlaneEndpoint; endpoint != "" {
		add(name, object{"server": "https://" + endpoint})
	} else {
		add(name, source.dialledAPI(ctx))
	}
	for _, t := range s.masters() {
		add(name+"@"+t.Name, t.api(t.Address))
	}
	return yaml.Marshal(object{
		"apiVersion": "v1", "kind": "Config", "current-context": name, "clusters": clusters, "contexts": contexts,
		"users": []object{{"name": user, "user": object{"client-certificate-data": admin.GetCert(), "client-key-data": admin.GetKey()}}},
	})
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
