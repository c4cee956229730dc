package steps

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

const registryHostsDir = "/etc/containerd/certs.d"

// containerd trusts only the mirror's own certificate, since any user of the host could take its port.
var (
	mirrorURL   = "https://" + plan.Mirror().String()
	mirrorTrust = fmt.Sprintf("ca = %q\n", nodeservices.MirrorCertificate(plan.NodeServices))
)

func hostEntry(url, ca string) string {
	return fmt.Sprintf("[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n%s", url, ca)
}

// registryOf is a valid host name, since an image's references are checked as it is opened.
func registryOf(c image.Container) string {
	registry, _, _ := strings.Cut(c.Reference, "/")
	return registry
}

// endpointOf gives the registry under the name at which it answers.
func endpointOf(r plan.Registry) plan.Registry {
	if r.Host == "docker.io" {
		r.Host = "registry-1.docker.io"
	}
	return r
}

// registryFiles renders containerd's directory of registries. For each, it tries
// this host's own mirror, then the Clusterfile's mirrors, and then the registry itself.
func registryFiles(containers []image.Container, registries []plan.Registry, hasRootfs bool) map[string]string {
	files := map[string]string{}
	hostsOf := func(registry string) string { return filepath.Join(registryHostsDir, registry, "hosts.toml") }
	trust := func(r plan.Registry) string {
		if r.CA == "" {
			return ""
		}
		path := filepath.Join(registryHostsDir, r.Host, "ca.crt")
		files[path] = r.CA
		return fmt.Sprintf("ca = %q\n", path)
	}
	own := hostEntry(mirrorURL, mirrorTrust)
	for _, c := range containers {
		files[hostsOf(registryOf(c))] = own
	}
	// sealer's images do not say which registry a container image came from, so all must be asked for here first.
	if files[hostsOf(plan.SeaHub)] != "" {
		files[hostsOf("_default")] = own
		for _, r := range registries {
			for _, registry := range append([]string{r.Host}, r.MirrorFor...) {
				files[hostsOf(registry)] = own
			}
		}
	} else if hasRootfs {
		files[hostsOf(plan.SeaHub)] = own
	}
	for _, r := range registries {
		for _, upstream := range r.MirrorFor {
			url, options := endpointOf(r).URL(), trust(r)
			if r.Path != "" {
				url, options = url+"/v2/"+r.Path, options+"override_path = true\n"
			}
			files[hostsOf(upstream)] += hostEntry(url, options)
		}
	}
	for _, r := range registries {
		// A host is listed once for each of its paths.
		if strings.HasPrefix(files[hostsOf(r.Host)], "server") {
			continue
		}
		// containerd 1.6 ignores a file with no host table.
		files[hostsOf(r.Host)] = fmt.Sprintf("server = %q\n%s[host]\n%s", endpointOf(r).URL(), trust(r), files[hostsOf(r.Host)])
	}
	return files
}

// ensureRegistryFiles also removes those of ours that are no longer wanted. containerd reads them at each pull.
func (j job) ensureRegistryFiles(files map[string]string) error {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := j.writeRegistryFile(host.File{Path: path, Mode: 0o644}, files[path]); err != nil {
			return err
		}
	}
	for _, path := range j.Host.Glob(registryHostsDir + "/*/*") {
		if _, wanted := files[path]; !wanted && j.Host.Owns(path) {
			if err := j.Host.Remove(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeRegistryFile asks no permit to move an earlier agent's file from plain HTTP to TLS. That is part of
// the agent's upgrade, not a repair, and a paused host can do without it.
func (j job) writeRegistryFile(file host.File, content string) error {
	plain := strings.Replace(content, hostEntry(mirrorURL, mirrorTrust), hostEntry("http://"+plan.Mirror().String(), ""), 1)
	if plain != content && j.Host.Matches(file, image.DigestOf([]byte(plain))) {
		if j.plan.Paused || j.Host.Exists(plan.PauseFile) {
			return nil
		}
		permit := j.Host.Permit
		defer func() { j.Host.Permit = permit }()
		j.Host.Permit = func(string, ...string) error { return nil }
	}
	return j.Host.Write(file, content)
}
