package manifest

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/plan"
)

// Dropped lists the objects that one of the manifests before has, and none of the next.
func Dropped(before, next []plan.Manifest) (dropped []plan.Object) {
	seen := map[plan.Object]bool{}
	for i, m := range slices.Concat(next, before) {
		objects, _ := Parse(m.Text) // one that cannot be read is never applied
		for _, o := range objects {
			name := Name(o)
			if i >= len(next) && !seen[name.Key()] {
				dropped = append(dropped, name)
			}
			seen[name.Key()] = true
		}
	}
	return dropped
}

// separator is what Helm puts before each document of a release.
var separator = regexp.MustCompile(`(?m)^---[ \t]*\n`)

// OfRelease reads the manifest of a Helm release. It passes over documents with no named object, which a chart may render.
func OfRelease(text string) (objects []*Object) {
	for _, document := range separator.Split(text, -1) {
		found, _ := Parse(document)
		objects = append(objects, found...)
	}
	return objects
}

// ReleaseWithout takes objects out of the manifest of a Helm release. Documents that lose none stay as they are.
func ReleaseWithout(text string, drop func(*Object) bool) (_ string, err error) {
	var documents []string
	for _, document := range separator.Split(text, -1) {
		objects := OfRelease(document)
		if !slices.ContainsFunc(objects, drop) {
			documents = append(documents, document)
			continue
		}
		for _, o := range slices.DeleteFunc(objects, drop) {
			rest, failed := yaml.Marshal(o.Object)
			documents, err = append(documents, string(rest)), errors.Join(err, failed)
		}
	}
	return strings.Join(documents, "---\n"), err
}
