package source

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/net/http/httpproxy"

	"github.com/sealer-seed/sealer/plan"
)

// AccessOf reaches registries as a cluster's spec says, and with no login of this machine's.
func AccessOf(spec plan.Spec) (Access, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return Access{}, err
	}
	var plainHosts []string
	for _, r := range spec.Registries {
		roots.AppendCertsFromPEM([]byte(r.CA))
		if r.PlainHTTP {
			plainHosts = append(plainHosts, r.Host)
		}
	}
	p := spec.EffectiveProxy()
	proxy := (&httpproxy.Config{HTTPProxy: p.HTTP, HTTPSProxy: p.HTTPS, NoProxy: strings.Join(p.NoProxy, ",")}).ProxyFunc()
	transport := transportTrusting(roots)
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	return Access{transport: transport, keychain: specLogins(spec.Registries), plainHosts: plainHosts}, nil
}

type specLogins []plan.Registry

func (logins specLogins) Resolve(target authn.Resource) (authn.Authenticator, error) {
	for _, r := range logins {
		if registry, err := name.NewRegistry(r.Host); err == nil && registry.RegistryStr() == target.RegistryStr() && r.Username != "" {
			return &authn.Basic{Username: r.Username, Password: r.Password}, nil
		}
	}
	return authn.Anonymous, nil
}

// Tags lists those of a repository.
func Tags(ctx context.Context, repository string, access Access) (tags []string, _ error) {
	location, err := name.NewRepository(repository)
	if err != nil {
		return nil, err
	}
	access, location.Registry = access.toRegistry(location.Registry)
	err = access.retry(ctx, func() (err error) {
		tags, err = remote.List(location, append(access.clientOptions(), remote.WithContext(ctx))...)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the tags of %s: %w; the masters reach it as spec.registries and spec.proxy say", repository, err)
	}
	return tags, nil
}
