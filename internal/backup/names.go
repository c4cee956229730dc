package backup

import (
	"strings"
	"time"
)

const (
	timeLayout = "20060102T150405Z"
	extension  = ".backup"
	// NameInBucket is the layout, in UTC, of an off-site archive's name.
	NameInBucket = timeLayout + extension
)

// Name is that of an archive on a master: CLUSTER_NODE_KIND_TIME_CLUSTER-ID.backup. No part holds an underscore.
type Name struct {
	Cluster, Node, Kind string
	Taken               time.Time
	// ClusterID is empty in the names of the first release.
	ClusterID string
}

// Prefix is what comes before the time, so names that share it sort by age.
func (n Name) Prefix() string { return n.Cluster + "_" + n.Node + "_" + n.Kind + "_" }

func (n Name) String() string {
	return strings.TrimSuffix(n.Prefix()+n.Taken.UTC().Format(timeLayout)+"_"+n.ClusterID, "_") + extension
}

// ParseName takes only what String gives.
func ParseName(name string) (_ Name, ok bool) {
	parts := append(strings.Split(strings.TrimSuffix(name, extension), "_"), "")
	if len(parts) < 5 {
		return Name{}, false
	}
	taken, err := time.Parse(timeLayout, parts[3])
	n := Name{Cluster: parts[0], Node: parts[1], Kind: parts[2], Taken: taken, ClusterID: parts[4]}
	return n, err == nil && n.String() == name
}
