package clusterfile

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sealer-seed/sealer/plan"
)

// IsPEM tells a key that is written out in trust.keys from the path of one.
func IsPEM(item string) bool { return strings.Contains(item, "-----BEGIN ") }

func (r *reader) trust(v value) (t plan.Trust) {
	const remedy = "give the path of a public key, such as cosign.pub, or its PEM text"
	at := r.fields(v, "keys").get("keys")
	items := r.list(at)
	for _, item := range items {
		switch text := r.scalar(item); {
		case strings.Contains(text, "PRIVATE KEY-----"):
			r.fail(item, "is a private key", remedy)
		case IsPEM(text):
			t.Keys = append(t.Keys, text)
		default:
			t.Keys = append(t.Keys, r.required(trimmed(item), remedy))
		}
	}
	// To pass over a key that a template has left unfilled would let any image in.
	switch {
	case at.is(yaml.SequenceNode) && len(items) < len(at.node.Content):
		r.fail(at, "has an empty item", remedy)
	case v.given() && len(items) == 0:
		r.warn(v, "has no keys, so any image is taken", "list a public key under keys, or remove trust")
	}
	return t
}
