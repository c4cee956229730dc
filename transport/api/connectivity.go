package api

import (
	"net/netip"
	"time"
)

// ConnectivityCheckRequest is one step of CallCheckConnectivity. An empty request only reads the clock.
type ConnectivityCheckRequest struct {
	// Listen holds this host's endpoints. Each answers with its token until the input ends.
	Listen []Endpoint `json:"listen,omitempty"`
	// Reach holds other hosts' endpoints to try.
	Reach []Endpoint `json:"reach,omitempty"`
}

// Endpoint is one port of one host.
type Endpoint struct {
	IP   netip.Addr `json:"ip"`
	Port Port       `json:"port"`
	// Token tells a temporary listener from whatever else may answer. Without
	// one, the endpoint is a running TCP service, to which nothing is sent.
	Token string `json:"token,omitempty"`
}

// ConnectivityCheckReply answers one ConnectivityCheckRequest.
type ConnectivityCheckReply struct {
	Time      time.Time `json:"time"`
	MachineID string    `json:"machineID"`
	// Listening is the part of Listen that was free.
	Listening []Endpoint `json:"listening,omitempty"`
	// Outcomes has an item for each of Reach.
	Outcomes []Outcome `json:"outcomes,omitempty"`
}

// Outcome is how an attempt to reach an endpoint ended.
type Outcome string

// The outcomes. All but the first are words for the operator.
const (
	Reached       Outcome = ""
	NoAnswer      Outcome = "no answer"
	Refused       Outcome = "refused"
	NoRoute       Outcome = "no route, or rejected"
	OtherAnswerer Outcome = "something else answers"
)
