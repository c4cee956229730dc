package plan

import (
	"cmp"
	"path"
)

const (
	// VolumeProvisioner is the provisioner of the StorageClasses whose volumes are directories on the hosts.
	VolumeProvisioner = "sealer.aliyun.com/local"
	// VolumeClass is the StorageClass that storage.local brings.
	VolumeClass = "sealer-local"
	// VolumesDir holds a host's records of the volumes that it has made, and none of their data.
	VolumesDir = AgentDir + "/volumes"
)

// ServeVolumes has the node services make and remove local volumes.
var ServeVolumes = withInput[VolumesInput]("serve-volumes")

// VolumesInput is the input of ServeVolumes.
type VolumesInput struct {
	// Path is the directory in which new volumes are made.
	Path string `json:"path"`
	// Restored is the generation of the last restore, after which the service reads the API afresh.
	Restored uint64 `json:"restored,omitempty"`
}

// Storage is where claims get their volumes.
type Storage struct {
	Local LocalStorage `json:"local,omitzero"`
}

// LocalStorage gives a claim a directory on the host of its first pod.
type LocalStorage struct {
	Enabled bool `json:"enabled,omitempty"`
	// Path is empty for the default.
	Path string `json:"path,omitempty"`
}

// VolumesPath is the directory in which hosts make new volumes. The default is beside those that an uninstall removes.
func (s Spec) VolumesPath() string {
	return cmp.Or(s.Storage.Local.Path, path.Join(s.DataRoot.Dir(), "sealer-volumes"))
}

// LocalVolume says where a claim's data is.
type LocalVolume struct {
	// Claim is namespace/name.
	Claim    string `json:"claim"`
	NodeName string `json:"nodeName,omitempty"`
	Path     string `json:"path"`
}
