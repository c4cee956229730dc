// Package values compares, digests and copies the immutable values of the state and the plans.
package values

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
)

// SameJSON compares values as they are stored, where empty and absent are one.
func SameJSON(a, b any) bool {
	return reflect.DeepEqual(a, b) || string(Encode(a)) == string(Encode(b))
}

// Encode gives a value as it is stored.
func Encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("the types of this package always encode: " + err.Error())
	}
	return data
}

// DigestOf hashes the JSON of values. Clusters store such digests, so its result must never change.
func DigestOf(values ...any) string { return fmt.Sprintf("%x", sha256.Sum256(Encode(values)))[:32] }

// With copies a map, and sets a key in the copy.
func With[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	next := make(map[K]V, len(m)+1)
	maps.Copy(next, m)
	next[key] = value
	return next
}

// WithoutKey copies a map, less a key.
func WithoutKey[K comparable, V any](m map[K]V, key K) map[K]V {
	m = maps.Clone(m)
	delete(m, key)
	return m
}

// Merged gives one map, in which later layers win.
func Merged[V any](layers ...map[string]V) map[string]V {
	all := map[string]V{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}
