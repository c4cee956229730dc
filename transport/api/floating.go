package api

import (
	"net/netip"

	"github.com/sealer-seed/sealer/plan"
)

// CallSurveyAddresses takes one request, and changes nothing on the host.
const CallSurveyAddresses Call[AddressSurvey, AddressSurveyResult] = "survey-addresses"

// AddressSurvey asks a host about addresses that the cluster is to have.
type AddressSurvey struct {
	// Ranges are to be found on the host's networks. That sends nothing.
	Ranges plan.AddressRanges `json:"ranges,omitempty"`
	// Probe lists addresses of those networks, to be asked for by ARP or NDP.
	Probe []netip.Addr `json:"probe,omitempty"`
	// Endpoint is a host:port to connect to.
	Endpoint string `json:"endpoint,omitempty"`
}

// AddressSurveyResult answers an AddressSurvey.
type AddressSurveyResult struct {
	// OnLink lists those of the Ranges that lie, whole, on one of the host's networks.
	OnLink plan.AddressRanges `json:"onLink,omitempty"`
	// InUse gives the hardware address of the machine that has each address.
	InUse map[netip.Addr]string `json:"inUse,omitempty"`
	// EndpointError is why the connection failed. EndpointRefused means that a machine is there, and EndpointIPs is what the name resolves to.
	EndpointError   string       `json:"endpointError,omitempty"`
	EndpointRefused bool         `json:"endpointRefused,omitempty"`
	EndpointIPs     []netip.Addr `json:"endpointIPs,omitempty"`
}
