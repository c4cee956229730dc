package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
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
// system:masters bypasses RBAC altogether, and so cannot be revoked either.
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
// controlPlaneEndpoint, or else to the controlPlaneVIP, or else to a master that answered; each master has a context too.
func Kubeconfig(ctx context.Context, f *fleet.Fleet, who Identity, server string) ([]byte, error) {
	if err := who.refuseBuiltIn(); err != nil {
		return nil, badinput.Wrap(err)
	}
	hosts, err := f.Find(ctx)
	if err != nil {
		return nil, err
	}
	key := pki.NewKeyPair()
	credential, source, err := issue(ctx, hosts.Masters(), who, key.Public)
	if err != nil {
		_, cause := hosts.ProbeCluster(ctx)
		return nil, cmp.Or(cause, err)
	}
	issued, err := api.Decode[plan.Kubeconfig](credential.GetRecordJson())
	if err != nil {
		return nil, source.Failed("read the credential", err)
	}
	f.Notef("issued the kubeconfig %s, until %s", issued.Name, issued.Expires.Format(time.RFC3339))
	if warning := credential.GetWarning(); warning != "" {
		f.Notef("warning: %s", warning)
	}

	name, user := f.File.Name, f.File.Name+"-"+cmp.Or(who.User, "admin")
	var clusters, contexts []object
	add := func(name string, cluster object) {
		cluster["certificate-authority-data"] = credential.GetCaCert()
		clusters = append(clusters, object{"name": name, "cluster": cluster})
		contexts = append(contexts, object{"name": name, "context": object{"cluster": name, "user": user}})
	}
	if server != "" {
		add(name, object{"server": "https://" + server, "tls-server-name": "kubernetes"})
	} else if endpoint := f.File.ControlPlaneEndpoint; endpoint != "" {
		add(name, object{"server": "https://" + endpoint})
	} else if vip := f.File.ControlPlaneVIP; vip.IsValid() {
		add(name, object{"server": "https://" + netip.AddrPortFrom(vip, plan.APIServerPort).String()})
	} else if source.Via != nil {
		add(name, object{"server": "https://" + source.Via.APIEndpoint})
	} else {
		add(name, dialledAPI(source))
	}
	for _, h := range hosts.Masters() {
		add(name+"@"+h.Name, apiAt(h, h.Address))
	}
	return yaml.Marshal(object{
		"apiVersion":      "v1",
		"kind":            "Config",
		"current-context": name,
		"clusters":        clusters,
		"contexts":        contexts,
		"users": []object{
			{"name": user, "user": object{"client-certificate-data": credential.GetCert(), "client-key-data": []byte(key.Private)}},
		},
	})
}

// issue has one master sign, as each that does leaves a record. The key is made here, so only its public half travels.
func issue(ctx context.Context, masters fleet.Hosts, who Identity, publicKey string) (*api.KubeconfigResponse, *fleet.Host, error) {
	request := &api.KubeconfigRequest{
		User: who.User, Groups: who.Groups, LifetimeSeconds: int64(who.TTL.Seconds()), PublicKey: publicKey,
		Id: pki.NewID()[:plan.KubeconfigIDLength], By: operator(),
	}
	var failures error
	for len(masters) > 0 || failures == nil {
		_, h, err := fleet.First(ctx, masters, func(ctx context.Context, h *fleet.Host) (*api.DescribeResponse, error) {
			return h.DescribeMember(ctx)
		})
		if err != nil {
			return nil, nil, errors.Join(failures, err)
		}
		credential, err := h.Agent.Kubeconfig(ctx, request)
		if err == nil {
			return credential, h, nil
		}
		failures, masters = errors.Join(failures, h.Failed("get the credential", err)), masters.Without(h)
	}
	return nil, nil, failures
}

func apiAt(h *fleet.Host, address string) object {
	return object{"server": "https://" + cmp.Or(h.APIEndpoint, net.JoinHostPort(address, strconv.Itoa(plan.APIServerPort)))}
}

// dialledAPI uses the address that SSH used, since the Clusterfile's may be an alias that only SSH knows.
func dialledAPI(h *fleet.Host) object {
	ip := h.RemoteIP()
	if !ip.IsValid() || ip.String() == h.Address {
		return apiAt(h, h.Address)
	}
	cluster := apiAt(h, ip.String())
	cluster["tls-server-name"] = "kubernetes"
	return cluster
}
