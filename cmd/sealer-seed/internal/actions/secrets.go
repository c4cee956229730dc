package actions

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
)

// possibleSecrets lists every value in the Clusterfile and the committed spec that is a secret,
// or may be one. Its error names those that cannot be read.
func possibleSecrets(f *fleet.Fleet, hosts fleet.Hosts, committed plan.Spec) (values []string, unread error) {
	declared := append(slices.Clone(f.File.RegistryPasswords), f.File.S3Keys.Secret)
	for _, h := range hosts {
		declared = append(declared, h.SSH.Passwd, h.SSH.PKPasswd, h.SSH.SudoPasswd)
		if b := h.SSH.Bastion; b != nil {
			declared = append(declared, b.SSH.Passwd, b.SSH.PKPasswd)
		}
		values = append(values, valuesOf(h.Env)...)
	}
	for _, secret := range declared {
		text, err := userfiles.Dir(f.Dir).Password(userfiles.Secret(secret))
		values = append(values, text)
		if err != nil && unread == nil {
			unread = fmt.Errorf("a password is not looked for: %w", err)
		}
	}
	for _, h := range committed.Hosts {
		values = append(values, valuesOf(h.Env)...)
	}
	for _, app := range committed.Image.Product.Apps {
		values = append(values, valuesOf(app.Env)...)
	}
	return slices.Concat(values, valuesOf(committed.Image.Product.Env), secretsIn(f.File.Settings), secretsIn(committed.Settings)), unread
}

func valuesOf(env map[string]string) []string { return slices.Collect(maps.Values(env)) }

func secretsIn(s plan.Settings) []string {
	values := append(valuesOf(s.Env), valuesOf(s.Launch.Args)...)
	for _, app := range s.Launch.Overrides {
		values = append(values, valuesOf(app.Env)...)
	}
	values = append(values, s.Backup.S3.SecretKey)
	for _, registry := range s.Registries {
		values = append(values, registry.Password)
	}
	for _, pool := range s.Pools {
		_, headers := pool.Containerd.HideHeaders()
		values = append(values, headers...)
	}
	for _, address := range []string{s.Proxy.HTTP, s.Proxy.HTTPS} {
		if u, err := url.Parse(address); err == nil {
			password, _ := u.User.Password()
			values = append(values, password)
		}
	}
	for _, c := range []plan.Component{s.Kubernetes.APIServer, s.Kubernetes.ControllerManager, s.Kubernetes.Scheduler, s.Kubernetes.Etcd} {
		for _, assignment := range c.Env {
			_, value, _ := strings.Cut(assignment, "=")
			values = append(values, value)
		}
	}
	return append(values, secretLines(s)...)
}
