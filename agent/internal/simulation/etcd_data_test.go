package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// etcdData is a data directory, or the memory of the process that opened it.
type etcdData struct {
	member uint64
	writes int
	// marked means that the journal has heard of it.
	marked bool
	// origin is set for an initial member's data until that is in its place. A trial's never is.
	origin *etcdOrigin
}

// etcdOrigin is what etcd, or etcdutl, was told when it made an initial member's data.
type etcdOrigin struct {
	initialCluster string
	// restored is the generation of the restore, if there is a snapshot.
	restored uint64
	snapshot string
}

// newDatabase gives the content of the file that stands for this data.
func (m *machine) newDatabase(data *etcdData) string {
	content := fmt.Sprint("database ", len(m.databases))
	m.databases[content] = data
	return content
}

func (m *machine) memberDir() string {
	if m.diskAway {
		return plan.DataRoot(unmounted).Etcd() + "/member"
	}
	return plan.DataRoot(dataRoot).Etcd() + "/member"
}

func (m *machine) followEtcdData() {
	data := m.databases[m.fake.Text(m.memberDir()+"/snap/db")]
	if data != nil && data.origin != nil {
		data.member, data.origin = m.world.bootstrapEtcd(m, *data.origin), nil
	}
	m.data = data
}

func (m *machine) deleteEtcdData() {
	m.fake.Delete(m.memberDir())
	m.follow()
}

func (m *machine) BootstrapEtcd(initialCluster, token, snapshot string) string {
	origin := &etcdOrigin{initialCluster: initialCluster, snapshot: snapshot}
	if snapshot != "" {
		origin.restored = must(strconv.ParseUint(strings.TrimPrefix(token, clusterID+"-"), 10, 64))
	}
	return m.newDatabase(&etcdData{origin: origin})
}

// JoinEtcd needs a peer. A member with no data also needs a member list that is exactly the cluster's.
func (m *machine) JoinEtcd(initialCluster, earlier string) (string, bool) {
	c := m.world.etcd
	member := c.memberAt(m.IP)
	if member == nil || first(c.peers(), m.reaches) == nil {
		return "", false
	}
	if earlier != "" {
		return earlier, m.intact()
	}
	unlisted := func(e *etcdMember) bool { return !strings.Contains(initialCluster, urlOf(e.ip, plan.EtcdPeerPort)) }
	if strings.Count(initialCluster, "=") != len(c.members) || slices.ContainsFunc(c.members, unlisted) {
		return "", false
	}
	m.world.require(!member.started, noWriteLost, m.NodeName+" rejoins etcd having forgotten its votes")
	member.started = true
	return m.newDatabase(&etcdData{member: member.id}), true
}

// ForceNewEtcd loses the writes that this member lacks, as the operator has accepted.
func (m *machine) ForceNewEtcd() {
	c := m.world.etcd
	c.members, c.acknowledged = []*etcdMember{c.member(m.data.member)}, m.data.writes
}
