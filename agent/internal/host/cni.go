package host

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/containernetworking/cni/pkg/invoke"
)

// CNIVersion is that of the pod network's CNI configuration.
const CNIVersion = "1.0.0"

// CNIPlugins are those that the pod network's configuration names.
var CNIPlugins = []string{"bridge", "host-local", "portmap"}

// CheckCNIPlugins says why a plugin that is in dir cannot serve the pod network. A missing one is left to the install.
func CheckCNIPlugins(ctx context.Context, dir string) []error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var errs []error
	for _, name := range CNIPlugins {
		path := filepath.Join(dir, name)
		if !Local.Exists(path) {
			continue
		}
		if info, err := invoke.GetVersionInfo(ctx, path, nil); err != nil {
			errs = append(errs, fmt.Errorf("the CNI plugin %s does not run: %w", path, err))
		} else if !slices.Contains(info.SupportedVersions(), CNIVersion) {
			errs = append(errs, fmt.Errorf("the CNI plugin %s is too old to read a configuration of version %s", path, CNIVersion))
		}
	}
	return errs
}

// CNIPluginRemedy goes with the errors of CheckCNIPlugins.
const CNIPluginRemedy = "move it aside, and the cluster image's own takes its place"
