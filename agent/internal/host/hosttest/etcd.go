package hosttest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// The content of a member's database says where it came from.
const (
	BootstrappedData = "an initial member's"
	JoinedData       = "from its peers"
)

func (m *Machine) writeEtcdData(dataDir, content string) {
	m.check(os.MkdirAll(m.Path(dataDir+"/member"), 0o700))
	m.put(dataDir+"/member/wal/0000000000000000-0000000000000000.wal", "a log", 0o600)
	m.put(dataDir+"/member/snap/db", content, 0o600)
}

// runEtcd takes the arguments of `ctr run`, and gives etcd's log.
func (m *Machine) runEtcd(args []string) (log string, _ error) {
	// The image comes before the container's name and its command.
	if err := m.requireImage(args[slices.Index(args, "etcd")-2]); err != nil {
		return "", err
	}
	const campaigns, serves = `{"msg":"1 is starting a new election at term 1"}`, `{"msg":"ready to serve client requests"}`
	dir := mountedAt(args, "/data")
	earlier := m.Text(dir + "/member/snap/db")
	switch {
	case m.serves(plan.EtcdPod):
		return `{"msg":"db file is flocked by another process, or taking too long"}`, nil
	case slices.Contains(args, "--force-new-cluster"):
		m.Cluster.ForceNewEtcd()
		return campaigns + "\n" + serves, nil
	case !slices.Contains(args, "--initial-cluster-state=existing"):
		m.writeEtcdData(dir, m.bootstrapEtcd(args, ""))
		return campaigns, nil
	}
	database, joined := m.Cluster.JoinEtcd(flagValue(args, "--initial-cluster"), earlier)
	if !joined {
		return `{"msg":"discovery failed","error":"cannot fetch cluster info from peer urls"}`, nil
	}
	if earlier == "" {
		m.writeEtcdData(dir, database)
	}
	return serves, nil
}

func (m *Machine) bootstrapEtcd(args []string, snapshot string) (database string) {
	return m.Cluster.BootstrapEtcd(flagValue(args, "--initial-cluster"), flagValue(args, "--initial-cluster-token"), snapshot)
}

func flagValue(args []string, flag string) string {
	for _, arg := range args {
		value, found := strings.CutPrefix(arg, flag+"=")
		if found {
			return value
		}
	}
	return ""
}

// restoreSnapshot takes the arguments of `ctr run` for etcdutl.
func (m *Machine) restoreSnapshot(args []string) error {
	dir, snapshot := mountedAt(args, "/data")+"/restored", mountedAt(args, "/snapshot.db")
	if !m.Vacant(dir) {
		return fmt.Errorf("data-dir %q not empty or could not be read", dir)
	}
	content, err := m.ReadFile(snapshot)
	if err == nil {
		m.writeEtcdData(dir, m.bootstrapEtcd(args, string(content)))
	}
	return err
}

func (m *Machine) askEtcd(request string) error {
	if err := (network{m}).connect("2380"); err != nil {
		return err
	}
	return m.change("etcd: "+request, func() error { return nil })
}

// HandOver is that of steps.Etcd.
func (m *Machine) HandOver(context.Context, plan.Host) error { return m.askEtcd("hand over the lead") }

// RemoveOthers is that of steps.Etcd.
func (m *Machine) RemoveOthers(context.Context, plan.Host) error {
	return m.askEtcd("remove the other members")
}

// Revision is that of steps.Etcd.
func (m *Machine) Revision(context.Context, plan.Host) (int64, error) {
	if err := (network{m}).connect("2380"); err != nil {
		return 0, err
	}
	return 1, nil
}

// RaiseRevision is that of steps.Etcd.
func (m *Machine) RaiseRevision(memberDir string) error {
	return m.change("raise the revision of "+memberDir, func() error {
		if m.serves(plan.EtcdPod) {
			return errors.New("the database is locked")
		}
		return nil
	})
}
