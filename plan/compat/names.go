package compat

import (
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

// patches gives, for each minor with data, the patch release that was read.
var patches = sync.OnceValue(func() map[int]int {
	all := map[int]int{}
	for key := range names() {
		if version, ok := strings.CutPrefix(key, "release "); ok {
			all[Of(version).minor] = Of(version).patch
		}
	}
	return all
})
