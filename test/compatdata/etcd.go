package main

import (
	"os"
	"regexp"
)

var (
	// etcdFlag is stricter than flagsIn, since these packages also have etcd's subcommands, and much that is named like a flag.
	etcdFlag = regexp.MustCompile(`(?s)\bfs\.\w*Var\(.*?,\s*"([a-z][\w-]*)",`)
	// ignoredFlags matches the list of old flags that etcd takes, and does nothing with.
	ignoredFlags = regexp.MustCompile(`(?s)ignored = \[\]string\{.*?\}`)
	quoted       = regexp.MustCompile(`"([\w.-]+)"`)
)

// etcdNames gives "KIND NAME" for the flags and feature gates of a release of etcd.
func etcdNames(version string) map[string]bool {
	s := source{dirs: map[string]string{}}
	dir := s.require("go.etcd.io/etcd/server/v3", version)
	var flags []string
	for _, name := range []string{"etcdmain", "embed"} {
		text, err := os.ReadFile(dir + "/" + name + "/config.go")
		must(err)
		flags = append(flags, captures(etcdFlag, text, 1)...)
		flags = append(flags, captures(quoted, ignoredFlags.Find(text), 1)...)
	}
	names := map[string]bool{}
	if gates := readPackage(dir+"/features", 0).gates; len(gates) > 0 {
		flags = append(flags, "feature-gates")
		for _, gate := range append(gates, "AllAlpha", "AllBeta") {
			names["etcdGate "+gate] = true
		}
	}
	for _, flag := range flags {
		names["etcd "+flag] = true
	}
	return names
}
