package plan

// NetworkPolicyRole names the ClusterRole, and its binding, by which every host may watch what it needs to enforce NetworkPolicy.
const NetworkPolicyRole = "sealer:network-policy"
