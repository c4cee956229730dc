package images

import (
	"errors"
	"os"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image/source"
)

// AccessFromEnv reads the variables that stand for --ca-file and --plain-http.
func AccessFromEnv() source.Access {
	return source.Access{CAFile: os.Getenv("SEALER_CA_FILE"), PlainHTTP: listFromEnv("SEALER_PLAIN_HTTP")}
}

func listFromEnv(name string) []string {
	return strings.FieldsFunc(os.Getenv(name), func(r rune) bool { return r == ',' || r == ' ' })
}

// Mirrors are where a build downloads from, in place of upstream.
type Mirrors struct {
	Kubernetes, GitHub, Helm string
	// Registries holds HOST=MIRROR pairs.
	Registries []string
}

// MirrorsFromEnv reads the variables that stand for the flags of `build`.
func MirrorsFromEnv() Mirrors {
	return Mirrors{
		Kubernetes: os.Getenv("SEALER_KUBERNETES_MIRROR"),
		GitHub:     os.Getenv("SEALER_GITHUB_MIRROR"),
		Helm:       os.Getenv("SEALER_HELM_MIRROR"),
		Registries: listFromEnv("SEALER_REGISTRY_MIRRORS"),
	}
}

// Configure points a build at the mirrors.
func (m Mirrors) Configure(o *source.BuildOptions) error {
	o.KubernetesMirror, o.GitHubMirror, o.HelmMirror, o.RegistryMirrors = m.Kubernetes, m.GitHub, m.Helm, map[string]string{}
	for _, pair := range m.Registries {
		registry, mirror, ok := strings.Cut(pair, "=")
		if !ok {
			return errors.New("a registry mirror is written HOST=MIRROR, as in registry.k8s.io=mirror.example.com/k8s")
		}
		o.RegistryMirrors[registry] = mirror
	}
	return nil
}
