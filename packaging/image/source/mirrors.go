package source

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/sealer-seed/sealer/packaging/image"
)

// mirrors says where each upstream is to be reached.
type mirrors struct {
	kubernetes, gitHub, helm *url.URL
	registries               map[string]registryMirror // by canonical registry host
}

type registryMirror struct {
	registry  name.Registry
	prefix    string
	plainHTTP bool
}

// Errors about a mirror do not quote it, because it may hold a password.
func parseMirrors(o BuildOptions) (mirrors, error) {
	m := mirrors{registries: map[string]registryMirror{}}
	var err error
	if m.kubernetes, err = parseBaseURL(cmp.Or(o.KubernetesMirror, "https://dl.k8s.io")); err != nil {
		return m, fmt.Errorf("the Kubernetes mirror: %w", err)
	}
	if m.gitHub, err = parseBaseURL(cmp.Or(o.GitHubMirror, "https://github.com")); err != nil {
		return m, fmt.Errorf("the GitHub mirror: %w", err)
	}
	if m.helm, err = parseBaseURL(cmp.Or(o.HelmMirror, "https://get.helm.sh")); err != nil {
		return m, fmt.Errorf("the Helm mirror: %w", err)
	}
	for host, text := range o.RegistryMirrors {
		upstream, err := name.NewRegistry(host, name.StrictValidation)
		if err != nil {
			return m, errors.New("a registry mirror must be given as HOST=MIRROR, with a HOST such as registry.k8s.io")
		}
		if _, twice := m.registries[upstream.Name()]; twice {
			return m, fmt.Errorf("registry %s has two mirrors; keep one", upstream.Name())
		}
		if m.registries[upstream.Name()], err = parseRegistryMirror(text); err != nil {
			return m, fmt.Errorf("the mirror of %s: %w", host, err)
		}
	}
	return m, nil
}

func parseBaseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("want a URL of the form http(s)://host[:port][/prefix]")
	}
	return u, nil
}

func parseRegistryMirror(text string) (registryMirror, error) {
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		text = "https://" + text
	}
	u, err := parseBaseURL(text)
	if err != nil || u.User != nil {
		return registryMirror{}, errors.New("want [http://]host[:port][/prefix]; credentials come from sealer-seed login")
	}
	m := registryMirror{prefix: strings.Trim(u.Path, "/"), plainHTTP: u.Scheme == "http" || (!hasScheme && isLoopback(u.Hostname()))}
	m.registry, err = name.NewRegistry(u.Host)
	return m, err
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && addr.IsLoopback())
}

// locate returns where to fetch a container image, whose name is as qualify spells it.
func (m mirrors) locate(ref string) (name.Reference, error) {
	host, path, _ := strings.Cut(image.Repository(ref), "/")
	registry, err := name.NewRegistry(host)
	if err != nil {
		return nil, err
	}
	repository := registry.Repo(path)
	if mirror, ok := m.registries[registry.Name()]; ok {
		repository = mirror.registry.Repo(mirror.prefix, path)
	}
	if _, digest, pinned := strings.Cut(ref, "@"); pinned {
		return repository.Digest(digest), nil
	}
	return repository.Tag(strings.TrimPrefix(ref, image.Repository(ref)+":")), nil
}

// reach adds to access which registry mirrors were given with plain HTTP, and which were not.
func (m mirrors) reach(access Access) Access {
	for _, mirror := range m.registries {
		if host := mirror.registry.Name(); mirror.plainHTTP {
			access.plainHosts = append(slices.Clone(access.plainHosts), host)
		} else {
			access.tlsOnlyHosts = append(access.tlsOnlyHosts, host)
		}
	}
	return access
}
