package api

import (
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
)

// RotationAction is what a RotateRequest asks for.
type RotationAction string

// The actions. ListDependents changes nothing.
const (
	BeginRotation  RotationAction = "begin"
	ListDependents RotationAction = "dependents"
	RetireKeys     RotationAction = "retire"
	CancelRotation RotationAction = "cancel"
)

// RotationRequest is the document of a RotateRequest.
type RotationRequest struct {
	Action RotationAction `json:"action"`
	// Keys and OwnCA are for BeginRotation. OwnCA is to be Kubernetes' next.
	Keys  []plan.Key `json:"keys,omitempty"`
	OwnCA *pki.CA    `json:"ownCA,omitempty"`
	// Seen is the generation in which the operator has agreed to begin, or to retire.
	Seen uint64 `json:"seen,omitempty"`
	By   string `json:"by,omitempty"`
}
