package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
)

// sameJSON compares values as they are stored, where empty and absent are one.
func sameJSON(a, b any) bool {
	return reflect.DeepEqual(a, b) || string(encode(a)) == string(encode(b))
}

func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("the types of this package always encode: " + err.Error())
	}
	return data
}

func digestOf(values ...any) string { return fmt.Sprintf("%x", sha256.Sum256(encode(values)))[:32] }

func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	next := make(map[K]V, len(m)+1)
	maps.Copy(next, m)
	next[key] = value
	return next
}

func withoutKey[K comparable, V any](m map[K]V, key K) map[K]V {
	m = maps.Clone(m)
	delete(m, key)
	return m
}
