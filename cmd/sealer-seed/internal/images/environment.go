package images

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/sealer-seed/sealer/packaging/image/source"
)

// Access lays the values of --ca-file and --plain-http, which may be empty, over the variables that stand for them.
func Access(caFile string, plainHTTP ...string) (source.Access, error) {
	return source.NewAccess(cmp.Or(caFile, os.Getenv("SEALER_CA_FILE")), append(listFromEnv("SEALER_PLAIN_HTTP"), plainHTTP...))
}

func listFromEnv(name string) []string {
	return strings.FieldsFunc(os.Getenv(name), func(r rune) bool { return r == ',' || r == ' ' })
}

// AddMirrors points a build at the environment's mirrors, where it has none of its own.
// registries holds HOST=MIRROR pairs, which outrank the environment's.
func AddMirrors(o *source.BuildOptions, registries ...string) error {
	o.KubernetesMirror = cmp.Or(o.KubernetesMirror, os.Getenv("SEALER_KUBERNETES_MIRROR"))
	o.GitHubMirror = cmp.Or(o.GitHubMirror, os.Getenv("SEALER_GITHUB_MIRROR"))
	o.HelmMirror = cmp.Or(o.HelmMirror, os.Getenv("SEALER_HELM_MIRROR"))
	o.RegistryMirrors = map[string]string{}
	for _, pair := range append(listFromEnv("SEALER_REGISTRY_MIRRORS"), registries...) {
		registry, mirror, ok := strings.Cut(pair, "=")
		if !ok {
			return errors.New("a registry mirror is written HOST=MIRROR, as in registry.k8s.io=mirror.example.com/k8s")
		}
		o.RegistryMirrors[registry] = mirror
	}
	return nil
}
