package backup

import (
	"strings"
	"time"
)

// NameEnd is the layout of the time, in UTC, with which the name of a kept archive ends.
const NameEnd = "20060102T150405Z.backup"

// ParseName reads CLUSTER_NODE_KIND_TIME.backup, which is how a master names an archive. No part holds an underscore.
func ParseName(name string) (kind string, taken time.Time, ok bool) {
	parts := strings.Split(name, "_")
	if len(parts) != 4 {
		return "", taken, false
	}
	taken, err := time.Parse(NameEnd, parts[3])
	return parts[2], taken, err == nil
}
