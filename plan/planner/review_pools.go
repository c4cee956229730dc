package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// This file reviews pools and files. It names files, and never shows their content.

// poolRefusals passes what the cluster has already, so that a mistake in these rules cannot lock its operator out.
func poolRefusals(committed, next plan.Spec) (refused []error) {
	had := poolFaults(committed)
	for _, fault := range poolFaults(next) {
		if !slices.Contains(had, fault) {
			refused = append(refused, errors.New(fault))
		}
	}
	return refused
}

func poolFaults(s plan.Spec) (faults []string) {
	delivered, workers := 0, 0
	for _, h := range s.Hosts {
		if h.Leaves() {
			continue
		}
		delivered += sizeOf(s.FilesOf(h))
		if h.Role == plan.Worker && s.MadeFor(h) == "" {
			workers++
		}
		if h.Facts.ForeignRuntime && !s.PoolNamed(h.Pool).Containerd.IsZero() {
			faults = append(faults, fmt.Sprintf("%s has a containerd of its own, which is never configured, and its pool %s sets containerd; "+
				"move the host to another pool", h.Address, h.Pool))
		}
		_, hidden := s.UnlistedFiles(h)
		for _, p := range hidden {
			faults = append(faults, fmt.Sprintf("%s names %s, which will not be there in its pod; list that file under spec.files, "+
				"for every master", p.Setting, p.Path))
		}
	}
	// The leader may add workers up to its limit.
	delivered += max(0, s.Cloud.Scale.Max-workers) * sizeOf(s.FilesOf(plan.Host{Role: plan.Worker}))
	if delivered > plan.MaxDeliveredBytes {
		faults = append(faults, fmt.Sprintf("the files take %d bytes on all hosts together, and the limit is %d; "+
			"give the large ones to fewer hosts, with roles or pools", delivered, plan.MaxDeliveredBytes))
	}
	slices.Sort(faults)
	return slices.Compact(faults)
}

// poolActs says what a member's pool and files change on it, apart from restarts.
func poolActs(committed, next plan.Spec, before, h plan.Host) (acts []string) {
	if before.Pool != h.Pool && before.Pool != "" {
		acts = append(acts, "leave the pool "+before.Pool)
	}
	if before.Pool != h.Pool && h.Pool != "" {
		acts = append(acts, "join the pool "+h.Pool)
	}
	had := map[string]plan.File{}
	for _, f := range committed.FilesOf(before) {
		had[f.Path] = f
	}
	for _, f := range next.FilesOf(h) {
		if !values.SameJSON(had[f.Path], f) {
			acts = append(acts, "write "+f.Path)
		}
		delete(had, f.Path)
	}
	for _, f := range committed.FilesOf(before) {
		if _, unlisted := had[f.Path]; unlisted {
			acts = append(acts, "remove "+f.Path)
		}
	}
	return acts
}

// droppedRuntimeClasses names those that the next settings lack.
func droppedRuntimeClasses(before, next plan.Settings) (names []string) {
	for _, class := range before.RuntimeClasses() {
		if !slices.ContainsFunc(next.RuntimeClasses(), func(c plan.RuntimeClass) bool { return c.Name == class.Name }) {
			names = append(names, "the RuntimeClass "+class.Name)
		}
	}
	return names
}
