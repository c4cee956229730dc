package planner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
)

func withEtcd(kubernetes, etcd string) func(*plan.Spec) {
	name := kubernetes + "+" + etcd
	return func(s *plan.Spec) {
		s.Image = plan.Image{Reference: name, Digest: name, Core: name, Kubernetes: kubernetes, EtcdTag: etcd}
	}
}

func (c *scene) refusalOf(edit func(*plan.Spec)) string {
	next := c.s.Spec
	edit(&next)
	_, err := ReviewSpec(c.s.Spec, next, Versions(c.s))
	return fmt.Sprint(err)
}

const accepted = "<nil>"

func TestEtcdIsUpgradedOnlyAsEtcdAllows(t *testing.T) {
	for _, row := range []struct{ from, to, override, want string }{
		{"3.5.24-0", "3.6.14-0", "", "3.5.32 or later; first apply an image from `sealer-seed build --kubernetes v1.33.4 -t"},
		{"3.6.8-0", "3.7.0-0", "", "3.6.11 or later"},
		{"3.5.33-0", "3.7.0-0", "", "skips a minor"},
		{"3.6.14-0", "3.5.33-0", "", "is a downgrade"},
		{"3.6.14-0", "3.6.14-0", "hub.example.com/etcd:v3.5.33", "is a downgrade"},
		{"3.5.24-0", "3.5.24-0", "hub.example.com/etcd:v3.6.14", "in kubernetes.systemImages.etcd"},
		{"3.5.32-0", "3.6.5-0", "", accepted},
		{"3.6.11-0", "3.7.0-0", "", accepted},
		{"3.4.13-0", "3.5.33-0", "", accepted},
		{"3.6.14-0", "3.6.5-0", "", accepted},
	} {
		spec := testSpec(1, 1)
		withEtcd("v1.33.4", row.from)(&spec)
		got := installed(t, spec).refusalOf(func(s *plan.Spec) {
			withEtcd("v1.34.3", row.to)(s)
			s.Kubernetes.SystemImages.Etcd = row.override
		})
		if !strings.Contains(got, row.want) {
			t.Errorf("%+v: %s", row, got)
		}
	}
}

func TestTheRemedyForAnOldEtcdWorks(t *testing.T) {
	spec := testSpec(3, 0)
	withEtcd("v1.33.4", "3.5.24-0")(&spec)
	c, rebuilt, next := installed(t, spec), withEtcd("v1.33.4", "3.5.33-0"), withEtcd("v1.34.3", "3.6.14-0")
	want(t, "the refusal of the rebuilt image", c.refusalOf(rebuilt), accepted)
	c.edit(rebuilt)
	want(t, "its rollout up to the last master", c.run("drain-node m1"), "back-up, drain-node m2, m2, drain-node m3, m3")
	want(t, "the next minor being refused meanwhile", strings.HasPrefix(c.refusalOf(next), "192.0.2.1: going from etcd 3.5.24-0"), true)
	want(t, "the rest", c.run(), "drain-node m1, m1")
	input, _ := plan.InputOf[plan.ControlPlaneInput](c.s.Plans["m1"], plan.WriteControlPlane)
	want(t, "etcd's image", input.EtcdImage, "registry.k8s.io/etcd:3.5.33-0")
	want(t, "the refusal of the next minor", c.refusalOf(next), accepted)

	c.edit(next)
	c.run("drain-node m2")
	want(t, "the refusal of going back before any master has begun", c.refusalOf(rebuilt), accepted)
}

func TestASnapshotGoesToItsOwnMinorOfEtcdOrTheNext(t *testing.T) {
	spec := testSpec(1, 0)
	withEtcd("v1.33.4", "3.5.24-0")(&spec)
	c := installed(t, spec)
	// The backup before an upgrade has the new spec, and the old data.
	c.edit(withEtcd("v1.34.3", "3.6.14-0"))
	for _, row := range []struct {
		wroteIt, etcd string
		fits          bool
	}{
		{"v1.33.4", "3.5.16-0", true}, {"v1.33.4", "3.6.14-0", true}, {"v1.33.4", "3.7.0-0", false}, {"v1.33.4", "3.4.13-0", false},
		{"v1.34.3", "3.5.33-0", false}, {"v1.34.3", "3.7.0-0", true},
	} {
		withEtcd("v1.34.3", row.etcd)(&spec)
		want(t, fmt.Sprint(row), MayRestoreEtcd(c.s, row.wroteIt, spec) == nil, row.fits)
	}
}
