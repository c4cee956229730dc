package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/moby/moby/client"
)

// contextOptions points the client at the docker command's current context,
// which is how Docker Desktop, Colima and their like announce their sockets.
func contextOptions() ([]client.Opt, error) {
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return nil, checkScheme(host)
	}
	settings, err := config.Load(os.Getenv(config.EnvOverrideConfigDir))
	if err != nil {
		return nil, fmt.Errorf("read Docker's settings (or set DOCKER_HOST): %w", err)
	}
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), settings.CurrentContext)
	if name == "" || name == "default" {
		return nil, nil
	}

	contexts := filepath.Join(filepath.Dir(settings.Filename), "contexts")
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	data, err := os.ReadFile(filepath.Join(contexts, "meta", id, "meta.json"))
	if err == nil {
		err = json.Unmarshal(data, &meta)
	}
	if err != nil {
		return nil, fmt.Errorf("read Docker context %q (choose another, or set DOCKER_HOST): %w", name, err)
	}
	host := meta.Endpoints.Docker.Host
	options := []client.Opt{client.WithHost(host)}
	tls := filepath.Join(contexts, "tls", id, "docker")
	if _, err := os.Stat(tls); err == nil {
		options = append(options, client.WithTLSClientConfig(
			filepath.Join(tls, "ca.pem"), filepath.Join(tls, "cert.pem"), filepath.Join(tls, "key.pem")))
	}
	return options, checkScheme(host)
}

func checkScheme(host string) error {
	if strings.HasPrefix(host, "ssh://") {
		return fmt.Errorf(
			"the Docker engine %s is behind ssh://, which is not supported; forward its socket with ssh -L and set DOCKER_HOST to that",
			host,
		)
	}
	return nil
}
