// Package lists has the few functions on slices that the package slices lacks. None changes its argument.
package lists

import "slices"

// Filter gives the items for which keep is true. It is nil only if the list is, which digests of its JSON depend on.
func Filter[S ~[]T, T any](list S, keep func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !keep(item) })
}

// Without is Filter for the items that are none of the unwanted.
func Without[S ~[]T, T comparable](list S, unwanted ...T) S {
	return Filter(list, func(item T) bool { return !slices.Contains(unwanted, item) })
}

// Map converts each item, in order. It is nil for an empty list.
func Map[T, R any](list []T, convert func(T) R) (converted []R) {
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}

// Find gives the first item that matches, or else the zero value.
func Find[T any](list []T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return list[i], true
	}
	return item, false
}

// All reports whether every item matches.
func All[T any](list []T, matches func(T) bool) bool {
	return !slices.ContainsFunc(list, func(item T) bool { return !matches(item) })
}
