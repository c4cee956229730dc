package alicloud_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers/alicloud"
	"github.com/sealer-seed/sealer/providers/alicloud/cloud"
	standin "github.com/sealer-seed/sealer/test/standin/alicloud"
)

// leader is the account as a master sees it, with the policy that the manual gives the role.
type leader struct {
	*cloud.Account
	*testing.T
	account *standin.Server
}

func newLeader(t *testing.T, file *clusterfile.File, neighbours ...*clusterfile.File) leader {
	account := standin.New()
	useKey(t, standin.KeyID, standin.KeySecret)
	for _, each := range append(neighbours, file) {
		ensure(t, account, each)
	}
	manual, err := os.ReadFile("../../docs/alicloud.md")
	check(t, err)
	account.RolePolicy, err = standin.PolicyIn(string(manual), file.Name)
	check(t, err)
	useKey(t, standin.RoleKeyID, standin.RoleKeySecret)
	l, settings := leader{T: t, account: account}, file.Cloud
	settings.Region = standin.Region
	l.Account, err = cloud.Open(
		file.Name,
		settings,
		cloud.Options{Transport: &laptop{account: account}, Tick: 2 * time.Microsecond, Note: func(string) {}},
	)
	check(t, err)
	return l
}

// useKey holds for every later call, as the SDK reads the variables each time.
func useKey(t *testing.T, id, secret string) {
	t.Setenv("ALIBABA_CLOUD_ACCESS_KEY_ID", id)
	t.Setenv("ALIBABA_CLOUD_ACCESS_KEY_SECRET", secret)
}

func (l *leader) survey() *cloud.Inventory {
	inventory, err := l.Survey(l.Context())
	check(l.T, err)
	return inventory
}

func (l *leader) keep(name string) error { return l.survey().KeepDataDisks(l.Context(), name) }

func (l *leader) delete(name string) error {
	return l.survey().Delete(l.Context(), func(i cloud.Instance) bool { return i.Name == name })
}

func (l *leader) kept() []string {
	disks, err := l.KeptDisks(l.Context())
	check(l.T, err)
	return disks
}

func (l *leader) forbid(action string) {
	for i, allow := range l.account.RolePolicy {
		l.account.RolePolicy[i].Action = slices.DeleteFunc(allow.Action, func(held string) bool { return held == action })
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s", err, text)
	}
}

func TestADeadWorkersDataDisksOutliveItAndTheCluster(t *testing.T) {
	file := pools(t, 1, 2)
	l := newLeader(t, file)
	for range 2 {
		check(t, l.keep("c-node-1"))
	}
	equal(t, "listed while attached", len(l.kept()), 0)
	check(t, l.delete("c-node-1"))
	kept := l.kept()
	equal(t, "kept disks", len(kept), 1)

	var notes string
	useKey(t, standin.KeyID, standin.KeySecret)
	seed, err := alicloud.New(
		file,
		t.TempDir(),
		"",
		cloud.Options{Transport: &laptop{account: l.account}, Tick: 2 * time.Microsecond, Note: func(line string) { notes += line }},
	)
	check(t, err)
	check(t, seed.Destroy(t.Context(), file))
	left := l.account.Resources("")
	equal(t, "resources left", len(left), 1)
	equal(t, "the list", kept[0], left[0].ID+" of c-node-1")
	equal(t, "delete names it", strings.Contains(notes, kept[0]), true)

	_, err = l.account.Do("DeleteDisk", "DiskId", left[0].ID)
	check(t, err)
	equal(t, "listed once released", len(l.kept()), 0)
}

func TestDisksThatCannotBeKeptAreAnError(t *testing.T) {
	for _, action := range []string{"ModifyDiskAttribute", "DescribeDisks"} {
		l := newLeader(t, pools(t, 1, 1))
		l.forbid("ecs:" + action)
		wantError(t, l.keep("c-node-1"), action+": Forbidden")
	}

	l := newLeader(t, pools(t, 1, 1))
	for _, r := range l.account.Resources("Instance") {
		l.account.Set(r.ID, standin.LockReason, "security")
	}
	wantError(t, l.keep("c-node-1"), "locked for security")
}

func TestWorkersWithoutDataDisksNeedNoRightToDisks(t *testing.T) {
	l := newLeader(t, fileOf(t, "masters: {count: 1}", "nodes: {count: 1}"))
	l.forbid("ecs:DescribeDisks")
	check(t, l.keep("c-node-1"))
	equal(t, "kept disks", len(l.kept()), 0)
}

func TestTheRolesPolicyDeletesOnlyItsOwnClustersInstances(t *testing.T) {
	other := pools(t, 1, 1)
	other.Name = "other"
	l := newLeader(t, pools(t, 1, 1), other)
	check(t, l.delete("c-node-1"))
	l.Cluster = other.Name
	wantError(t, l.delete("other-node-1"), "DeleteInstances: Forbidden")
	wantError(t, l.keep("other-node-1"), "ModifyDiskAttribute: Forbidden")
}
