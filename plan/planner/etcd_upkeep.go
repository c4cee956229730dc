package planner

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/sealer-seed/sealer/plan"
)

const (
	defaultEtcdQuota = 2 << 30
	// Less free space than this inside a database is not worth stopping a member for.
	worthDefragmenting = 100 << 20
)

// EtcdQuota is the one that the spec gives every member. Before 3.6, etcd does not tell its own.
func EtcdQuota(s plan.Spec) int64 {
	if quota, _ := strconv.ParseInt(s.Kubernetes.Etcd.Args["quota-backend-bytes"], 10, 64); quota > 0 {
		return quota
	}
	return defaultEtcdQuota
}

func nearlyFull(d plan.EtcdDatabase) bool { return d.Size > d.Quota/10*8 }

// needsDefragmenting asks for more where the pause of one member stops all writes.
func needsDefragmenting(d plan.EtcdDatabase, voters int) bool {
	free := d.Size - d.InUse
	return (nearlyFull(d) && free >= d.Size/10) || (voters >= 3 && free >= max(worthDefragmenting, d.Size/2))
}

// alarmed lists the masters whose members have raised an alarm.
func (r *view) alarmed(alarm string) []plan.Host {
	return slices.DeleteFunc(r.Spec.Masters(), func(h plan.Host) bool { return !slices.Contains(r.o.Etcd.Members[h.ID].Alarms, alarm) })
}

// etcdUpkeepTasks gives space back one member at a time, and only while all members answer and none is being changed.
func (r *view) etcdUpkeepTasks() []Task {
	voters, health := r.EtcdVoters(), r.o.Etcd
	allAnswer := health.Error == "" && health.Corruption == nil && len(health.Members) == len(r.EtcdMembers)
	if !allAnswer || slices.ContainsFunc(voters, func(h plan.Host) bool { return !r.admit(maintainEtcd, h) }) {
		return nil
	}
	full := len(r.alarmed(plan.AlarmNoSpace)) > 0
	// The API server compacts by way of a write, so it cannot once etcd is full.
	if digest := fmt.Sprint(health.Revision); full && r.Done[plan.CompactEtcd] != digest {
		return []Task{{Kind: plan.CompactEtcd, Digest: digest}}
	}
	hasRoom := true
	for _, h := range voters {
		db := health.Members[h.ID]
		// etcd writes a second copy, and older releases crash if that does not fit.
		if needsDefragmenting(db, len(voters)) && r.o.report(h.ID).EtcdDiskFree > 2*db.InUse {
			return []Task{{Kind: plan.DefragmentEtcd, Host: h}}
		}
		hasRoom = hasRoom && db.Size < db.Quota/10*9
	}
	if full && hasRoom {
		return []Task{{Kind: plan.DisarmEtcd}}
	}
	return nil
}

// etcdFailure says why etcd takes no writes, if it does not.
func (r *view) etcdFailure() *plan.Failure {
	if r.o.Etcd.Corruption != nil {
		return r.corruptionFailure()
	}
	if full := r.alarmed(plan.AlarmNoSpace); len(full) > 0 {
		db := r.o.Etcd.Members[full[0].ID]
		return &plan.Failure{
			Step: "etcd",
			Message: fmt.Sprintf(
				"etcd is full and refuses writes: on %s it takes %d MiB of its quota of %d MiB, with %d MiB in use",
				full[0].Address,
				db.Size>>20,
				db.Quota>>20,
				db.InUse>>20,
			),
			Remedy: "delete objects, or raise quota-backend-bytes in kubernetes.etcd.extraArgs; the leader then clears the alarm, unless repairs are off",
		}
	}
	// While a master changes or the API is down, its host reports the cause.
	if r.o.Etcd.Error != "" && r.o.Nodes != nil && !r.mastersBusy {
		return &plan.Failure{Step: "etcd", Message: "etcd takes no writes: " + r.o.Etcd.Error, Remedy: plan.LostQuorumRemedy}
	}
	return nil
}
