package plan

// TaskKind names a piece of cluster-wide work, which belongs to whoever leads.
type TaskKind string

// The kinds of task. Each may be interrupted, and run again by the next leader.
const (
	AddRaftMember      TaskKind = "add-raft-member"
	PromoteRaftMember  TaskKind = "promote-raft-member"
	RemoveRaftMember   TaskKind = "remove-raft-member"
	RemoveEtcdMember   TaskKind = "remove-etcd-member"
	HandOver           TaskKind = "hand-over"
	CreatePKI          TaskKind = "create-pki"
	IdentifyEtcd       TaskKind = "identify-etcd"
	AddEtcdLearner     TaskKind = "add-etcd-learner"
	PromoteEtcdMember  TaskKind = "promote-etcd-member"
	PublishConfig      TaskKind = "publish-config"
	LabelNode          TaskKind = "mark-node"
	CordonNode         TaskKind = "cordon-node"
	DrainNode          TaskKind = "drain-node"
	UncordonNode       TaskKind = "uncordon-node"
	DeleteNode         TaskKind = "delete-node"
	DeleteStaleNodes   TaskKind = "delete-stale-nodes"
	DeleteDroppedNodes TaskKind = "delete-dropped-nodes"
	DetachEtcdMember   TaskKind = "detach-etcd-member"
	CompactEtcd        TaskKind = "compact-etcd"
	DefragmentEtcd     TaskKind = "defragment-etcd"
	DisarmEtcd         TaskKind = "disarm-etcd"
	ClearCorruptAlarm  TaskKind = "clear-corrupt-alarm"
	BackUp             TaskKind = "back-up"
	RewriteSecrets     TaskKind = "rewrite-secrets"
	BackUpForRotation  TaskKind = "back-up-for-rotation"
	AwaitCABundle      TaskKind = "await-ca-bundle"
	RestartAddonPods   TaskKind = "restart-addon-pods"
	ForgetCAs          TaskKind = "forget-cas"
	AdvanceRotation    TaskKind = "advance-rotation"
	ApplyAddon         TaskKind = "apply-addon"
	AwaitAddon         TaskKind = "await-addon"
	DeleteOrphans      TaskKind = "delete-orphans"
)
