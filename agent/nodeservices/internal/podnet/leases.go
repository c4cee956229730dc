package podnet

import "path/filepath"

// NetworkName is the pod network's in the CNI plugins' files.
const NetworkName = networkName

// LeaseDir is where the host-local plugin has a file for each address that it has given out.
func (c Config) LeaseDir() string { return filepath.Join(c.StateDir, "ipam", networkName) }
