package plan

// PodNetworkGroup is the Kubernetes group, and the ClusterRole, that may watch all Nodes to route between them.
const PodNetworkGroup = "sealer:pod-network"

// RoleBinding is a ClusterRoleBinding with one subject, whose kind is User or Group.
type RoleBinding struct{ Name, Role, SubjectKind, Subject string }

// RoleBindings are what PublishConfig applies. They are part of its digest, so a running cluster gets one that is added here.
// kubeadm makes those that bear its name only in its bootstrap-token phase, and we make no token.
var RoleBindings = []RoleBinding{
	{PodNetworkGroup, PodNetworkGroup, "Group", PodNetworkGroup},
	// Kubelets renew their own certificates.
	{
		"kubeadm:node-autoapprove-certificate-rotation",
		"system:certificates.k8s.io:certificatesigningrequests:selfnodeclient",
		"Group",
		"system:nodes",
	},
	// The API server calls kubelets for logs, exec and port-forward. Current patch releases of kubeadm put its certificate in no group.
	{"kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin", "User", "kube-apiserver-kubelet-client"},
}
