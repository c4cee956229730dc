package api

import (
	"net/netip"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
)

// PreflightRequest says what the host is meant to become.
type PreflightRequest struct {
	Role     plan.Role     `json:"role"`
	Network  plan.Network  `json:"network"`
	DataRoot plan.DataRoot `json:"dataRoot"`
	// InternalAddress is the address that the Clusterfile or the provider gives for cluster traffic.
	InternalAddress netip.Addr `json:"internalAddress"`
	// DialledAddress is the one at which the seed reached the host.
	DialledAddress netip.Addr `json:"dialledAddress"`
	// NodeName overrides the host's name.
	NodeName string `json:"nodeName"`
	// Kubernetes is the cluster image's version, or empty if the image is not at hand.
	Kubernetes string `json:"kubernetes,omitempty"`
	// ImageBytes is the size of the cluster image.
	ImageBytes int64 `json:"imageBytes"`
	// IngressPorts are the host ports that the built-in ingress would take on this host.
	IngressPorts []int `json:"ingressPorts,omitempty"`
	// Installed means that the host is a member already, so only IngressPorts and the modules of Network.ProxyMode are checked.
	Installed bool `json:"installed,omitempty"`
	// EvictionHard holds the operator's thresholds, in the form of the kubelet's flag.
	EvictionHard string `json:"evictionHard,omitempty"`
	// RunsScripts means that plugins or commands may run the cluster image's files.
	RunsScripts bool `json:"runsScripts,omitempty"`
}

// PreflightResult is what preflight has measured and found.
type PreflightResult struct {
	IP       netip.Addr `json:"ip"`
	NodeName string     `json:"nodeName"`
	Facts    plan.Facts `json:"facts"`
	Findings []Finding  `json:"findings"`
	// Firewalls names those that are active, in which `install` will open the cluster's ports.
	Firewalls []string `json:"firewalls,omitempty"`
}

// Finding is one result of preflight.
type Finding struct {
	Check   string `json:"check"`
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
	// Warning means that the install may go on.
	Warning bool `json:"warning,omitempty"`
}

// AgentInfo is the standard output of `sealer-agent identify`, which reads the
// disk and so works while the agent is stopped.
type AgentInfo struct {
	// ClusterID is empty on a host that belongs to no cluster.
	ClusterID   string `json:"clusterID"`
	ClusterName string `json:"clusterName"`
	AgentID     string `json:"agentID"`
	// Running means that the agent answers on its socket.
	Running bool `json:"running"`
	// StartFailure is why the agent last failed to start, unless it has started since.
	StartFailure string `json:"startFailure,omitempty"`
	// Damaged means that the agent cannot read who it is. `identify` then prints nothing else, and fails with the reason.
	Damaged bool `json:"damaged,omitempty"`
	// MemberList is the newest that the host has seen.
	MemberList pki.MemberList `json:"roster"`
	// Cert is the agent's certificate, and CACert that of its issuer. An agent of format 1 prints neither.
	Cert   string `json:"cert,omitempty"`
	CACert string `json:"caCert,omitempty"`
	// Format and Version are those of the installed agent. One of format 1 prints neither.
	Format  int      `json:"format"`
	Version string   `json:"version"`
	Upgrade *Upgrade `json:"upgrade,omitempty"`
}

// Invitation is the standard input of `sealer-agent join`, which an instance has from its user data.
type Invitation struct {
	Token   string           `json:"token"`
	CACert  string           `json:"caCert"`
	Masters []pki.Member     `json:"masters"`
	Request PreflightRequest `json:"request"`
}
