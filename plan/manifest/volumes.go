package manifest

import "github.com/sealer-seed/sealer/plan"

// Volumes renders the StorageClass of storage.local, and what its hosts may read.
func Volumes() ([]*Object, error) {
	return load("volumes", "${CLASS}", plan.VolumeClass, "${PROVISIONER}", plan.VolumeProvisioner, "${GROUP}", plan.PodNetworkGroup)
}
