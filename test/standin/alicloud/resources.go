package alicloud

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
)

// Resource is one thing in the account.
type Resource struct {
	ID, Kind, Status string
	// Request holds the parameters that it was made with, and those that later calls have set.
	Request url.Values
	// next holds the states to come. An empty one is the resource's end.
	next []string
	// listed is the call from which listings show it.
	listed int
}

// held, in a request, keeps a resource in its state while a real machine catches up.
const held = "held"

func (s *Server) add(kind, prefix string, request url.Values, states ...string) *Resource {
	s.made[kind]++
	r := &Resource{ID: fmt.Sprintf("%s-%04d", prefix, s.made[kind]), Kind: kind, Request: maps.Clone(request), listed: s.calls + s.Lag}
	r.become(states...)
	s.resources = append(s.resources, r)
	return r
}

// become has each state but the last stay for two calls.
func (r *Resource) become(states ...string) {
	r.Status, r.next = states[0], nil
	for i, state := range states[1:] {
		r.next = append(r.next, states[i], state)
	}
}

// advance moves each resource on by one call.
func (s *Server) advance() {
	for _, r := range s.resources {
		if len(r.next) > 0 && !r.Request.Has(held) {
			r.Status, r.next = r.next[0], r.next[1:]
		}
		if r.Kind == "Instance" && r.Status == "" {
			s.releaseDisks(r)
		}
	}
	s.resources = slices.DeleteFunc(s.resources, func(r *Resource) bool { return r.Status == "" })
}

func (s *Server) where(kind string, keep func(*Resource) bool) (found []*Resource) {
	for _, r := range s.resources {
		if r.Kind == kind && keep(r) {
			found = append(found, r)
		}
	}
	return found
}

func (s *Server) with(kind, field, value string) []*Resource {
	return s.where(kind, func(r *Resource) bool { return r.Request.Get(field) == value })
}

func (s *Server) byID(kind, id string) *Resource {
	return append(s.where(kind, func(r *Resource) bool { return r.ID == id }), nil)[0]
}
