package api

import "github.com/sealer-seed/sealer/plan"

// These calls take one request, and list local volumes.
const (
	// CallHostVolumes gives those that the host has made, from its own records.
	CallHostVolumes Call[None, []plan.LocalVolume] = "host-volumes"
	// CallClusterVolumes has a master ask the API for those of all hosts.
	CallClusterVolumes Call[None, []plan.LocalVolume] = "cluster-volumes"
)
