package compat

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"
	"sync"
)

//go:embed names.txt
var namesText string

// names gives, for each "KIND NAME", the minors that have it, in order.
var names = sync.OnceValue(func() map[string][]int {
	all := map[string][]int{}
	for line := range strings.Lines(namesText) {
		words := strings.Fields(line)
		if words[0] == "#" {
			continue
		}
		key := words[0] + " " + words[1]
		for _, span := range words[2:] {
			var first, last int
			_, _ = fmt.Sscanf(span, "%d-%d", &first, &last) // the file is generated
			for minor := first; minor <= last; minor++ {
				all[key] = append(all[key], minor)
			}
		}
	}
	return all
})

// releases are those that were read, one for each minor with data.
var releases = sync.OnceValue(func() (all []Release) {
	for key := range names() {
		if version, ok := strings.CutPrefix(key, "release "); ok {
			all = append(all, cmp.Or(Of(version), OfEtcd(version)))
		}
	}
	return all
})

// patchRead gives the patch of this minor that the data is from.
func (r Release) patchRead() (patch int, known bool) {
	for _, read := range releases() {
		if read.etcd == r.etcd && read.minor == r.minor {
			return read.patch, true
		}
	}
	return 0, false
}
