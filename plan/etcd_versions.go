package plan

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// etcdMinimums gives, by minor, the oldest release from which etcd's upgrade guides allow a rolling upgrade to the next.
var etcdMinimums = map[uint]string{5: "3.5.32", 6: "3.6.11"}

// EtcdVersion is the tag of the etcd that the spec asks for.
func (s Spec) EtcdVersion() string { return etcdVersion(s.Kubernetes.SystemImages.Etcd, s.Image) }

// EtcdVersion is the tag of the etcd that a master with this plan runs.
func (p Plan) EtcdVersion() string {
	if input, planned := InputOf[ControlPlaneInput](p, WriteControlPlane); planned {
		return etcdVersion(input.EtcdImage, p.Image)
	}
	return p.Image.EtcdTag
}

// etcdVersion takes a reference whose tag is no version for a copy of the cluster image's etcd.
func etcdVersion(reference string, img Image) string {
	name, _, _ := strings.Cut(reference, "@")
	_, tag, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if _, err := version.ParseGeneric(tag); err != nil {
		return img.EtcdTag
	}
	return tag
}

// EtcdMinors counts the minors from one tag to another. Tags that cannot be read count as alike.
func EtcdMinors(from, to string) int {
	a, aErr := version.ParseGeneric(from)
	b, bErr := version.ParseGeneric(to)
	if aErr != nil || bErr != nil {
		return 0
	}
	return int(b.Minor()) - int(a.Minor())
}

// MayUpgradeEtcd refuses what etcd does not support of a rolling upgrade. Its error ends with the etcd that would do.
func MayUpgradeEtcd(running, next string) error {
	minors := EtcdMinors(running, next)
	if minors == 0 {
		return nil
	}
	from := version.MustParseGeneric(running)
	switch least := etcdMinimums[from.Minor()]; {
	case minors < 0:
		return fmt.Errorf("going from etcd %s to %s is a downgrade, so the data needs etcd %d.%d", running, next, from.Major(), from.Minor())
	case minors > 1:
		return fmt.Errorf(
			"going from etcd %s to %s skips a minor, so every master must first run etcd %d.%d",
			running,
			next,
			from.Major(),
			from.Minor()+1,
		)
	case least != "" && Before(running, least):
		return fmt.Errorf("going from etcd %s to %s is safe only once every master runs etcd %s or later", running, next, least)
	}
	return nil
}
