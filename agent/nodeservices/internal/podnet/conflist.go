package podnet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/plan"
)

const (
	networkName   = "sealer"
	portmapPlugin = "portmap"
	// portMappings is the capability by which that plugin gets a pod's host ports.
	portMappings = "portMappings"
)

// WriteConflist tells the container runtime to give pods addresses from subnets,
// this node's share of each pod range. The Node becomes Ready when it appears.
func (c Config) WriteConflist(subnets plan.Ranges, mtu int) error {
	type object = map[string]any
	var ranges [][]object
	for _, subnet := range subnets {
		ranges = append(ranges, []object{{"subnet": subnet}})
	}
	var routes []object
	for _, pods := range plan.RangesOf(c.PodCIDR, c.PodCIDRv6) {
		routes = append(routes, object{"dst": pods.Masked()})
	}
	return WriteJSON(c.CNIConfig, object{
		"cniVersion": host.CNIVersion,
		"name":       networkName,
		"plugins": []object{{
			"type":             "bridge",
			"bridge":           host.PodBridge,
			"isGateway":        true,
			"isDefaultGateway": true,
			"hairpinMode":      true,
			// A Node that is made anew may get another subnet than the bridge has.
			"forceAddress": true,
			// Flannel's rules masquerade, and they spare traffic between pods.
			"ipMasq": false,
			"mtu":    mtu,
			"ipam": object{
				"type":    "host-local",
				"dataDir": filepath.Join(c.StateDir, "ipam"),
				"ranges":  ranges,
				"routes":  routes,
			},
		}, {
			"type":         portmapPlugin,
			"capabilities": object{portMappings: true},
		}},
	})
}

// WriteJSON replaces a file atomically, and only if its content would change,
// since containerd reloads its networks at every write.
func WriteJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	data = append(data, '\n')
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err = os.MkdirAll(filepath.Dir(path), 0o755); err == nil {
		err = atomicwriter.WriteFile(path, data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
