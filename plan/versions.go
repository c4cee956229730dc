package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"
)

// Before reports whether a version, as a tag writes it, is older than another. One that cannot be read counts as new.
func Before(tag, other string) bool {
	v, err := version.ParseGeneric(tag)
	return err == nil && v.LessThan(version.MustParseGeneric(other))
}

// Before reports whether the image's Kubernetes is older than a version such as 1.25.
func (i Image) Before(kubernetes string) bool { return Before(i.Kubernetes, kubernetes) }

// MayFollowVersion refuses a downgrade, and an upgrade by more than skew minors.
func MayFollowVersion(running, next string, skew uint) error {
	from, fromErr := version.ParseSemantic(running)
	to, toErr := version.ParseSemantic(next)
	switch {
	case running == next:
		return nil
	case fromErr != nil || toErr != nil:
		return cmp.Or(fromErr, toErr)
	case to.LessThan(from):
		return fmt.Errorf(
			"going from Kubernetes %s to %s is a downgrade; `sealer-seed get` prints the cluster's own file, and `sealer-seed restore` goes back to a backup of that version",
			running,
			next,
		)
	case to.Major() != from.Major() || to.Minor() > from.Minor()+skew:
		return fmt.Errorf(
			"going from Kubernetes %s to %s skips a minor; first upgrade to v%d.%d, and wait until every host runs it",
			running,
			next,
			from.Major(),
			from.Minor()+1,
		)
	}
	return nil
}

// NewestPatch picks, among the tags of an image's repository, the newest patch release after
// the running one. It has the same text around its version as the tag that runs.
func NewestPatch(tag string, tags []string) (newest string, found bool) {
	own := versionTag.FindStringSubmatch(tag)
	if own == nil {
		return "", false
	}
	highest, _ := strconv.Atoi(own[2])
	for _, candidate := range tags {
		if parts := versionTag.FindStringSubmatch(candidate); parts != nil && parts[1] == own[1] && parts[3] == own[3] {
			if patch, err := strconv.Atoi(parts[2]); err == nil && patch > highest {
				newest, highest, found = candidate, patch, true
			}
		}
	}
	return newest, found
}

// HasVersionTag reports whether NewestPatch can follow a tag.
func HasVersionTag(tag string) bool { return versionTag.MatchString(tag) }

var versionTag = regexp.MustCompile(`^(\D*\d+\.\d+\.)(\d+)(.*)$`)

// WorkerSkew is how many minors a kubelet may be behind the API servers, from 1.28 on.
const WorkerSkew = 3
