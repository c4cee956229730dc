// Package swarmpb is the swarm's wire format, generated from swarm.proto.
package swarmpb

//go:generate protoc -I ../../../.. --go_out=../../../.. --go_opt=paths=source_relative --go-grpc_out=../../../.. --go-grpc_opt=paths=source_relative transport/swarm/internal/swarmpb/swarm.proto
