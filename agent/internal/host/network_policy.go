package host

// PolicyFilter names the nftables tables that enforce NetworkPolicy.
const PolicyFilter = "sealer-policy"

// The pod probe's stand-ins have IDs that start with ProbeIDPrefix. Under any policy they may use ICMP, and this UDP port.
const (
	ProbeIDPrefix = "sealer-probe-"
	ProbePort     = 7449
)
