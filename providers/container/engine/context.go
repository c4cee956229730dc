package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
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
	dir := cmp.Or(os.Getenv(config.EnvOverrideConfigDir), config.Dir())
	name := os.Getenv("DOCKER_CONTEXT")
	if name == "" {
		var settings struct{ CurrentContext string }
		if err := readJSON(filepath.Join(dir, "config.json"), &settings); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		name = settings.CurrentContext
	}
	if name == "" || name == "default" {
		return nil, nil
	}

	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	if err := readJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return nil, fmt.Errorf("read Docker context %q (choose another, or set DOCKER_HOST): %w", name, err)
	}
	host := meta.Endpoints.Docker.Host
	options := []client.Opt{client.WithHost(host)}
	tls := filepath.Join(dir, "contexts", "tls", id, "docker")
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

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
