// Package api defines how the seed talks to agents, and agents to each other.
package api

import (
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/plan/plainjson"
)

const (
	// MaxDocumentBytes bounds a spec or a plan as JSON. Each holds up to three texts of 1 MiB: the Clusterfile's own, its manifests
	// and values, and what is rendered. JSON makes up to six bytes of one in the last, and up to three in the others.
	MaxDocumentBytes = 16 << 20
	// MaxMessageBytes lets a larger document arrive, so that it is refused with a remedy.
	MaxMessageBytes = 2 * MaxDocumentBytes
)

// LargeView lets a call receive the view of the largest cluster, in which every host fails.
func LargeView() grpc.CallOption { return grpc.MaxCallRecvMsgSize(128 << 20) }

// Encode renders a document for a *_json field.
func Encode(document any) []byte {
	data, err := plainjson.Marshal(document)
	if err != nil {
		panic(fmt.Sprintf("%T is not a document: %v", document, err))
	}
	return data
}

// Decode reads a *_json field. An empty field gives the zero document. Both ends are
// of one format, so a field that T lacks is an error.
func Decode[T any](field []byte) (document T, _ error) {
	if len(field) == 0 {
		return document, nil
	}
	if err := plainjson.Unmarshal(field, &document); err != nil {
		return document, status.Errorf(codes.InvalidArgument, "read a %T: %v", document, err)
	}
	return document, nil
}
