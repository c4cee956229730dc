package plan

// Barrier is something that hosts wait for.
type Barrier string

// The barriers. The first two latch for the whole cluster.
const (
	// BarrierPKI opens when Kubernetes' CAs are committed.
	BarrierPKI Barrier = "pki"
	// BarrierAPI opens when a majority of masters serve the API and nodes may join.
	BarrierAPI Barrier = "api"
	// BarrierEtcdMember holds a later master until etcd has added it as a learner.
	BarrierEtcdMember Barrier = "etcd-seat"
	// BarrierRemoval ends the plan of a host that leaves its role.
	BarrierRemoval Barrier = "departure"
	// BarrierSlot holds back a change that disrupts a host until it has a rollout slot.
	BarrierSlot Barrier = "slot"
	// BarrierInstall holds staged hosts until the operator asks for the install.
	BarrierInstall Barrier = "install"
)

// BarrierStatus is a closed barrier, the number of hosts behind it, and what would open it.
type BarrierStatus struct {
	Name     Barrier `json:"name"`
	Hosts    int     `json:"hosts"`
	WaitsFor string  `json:"waitsFor"`
}
