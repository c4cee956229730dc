// Package plainjson encodes JSON that is to hold users' texts. The standard encoding spends six bytes on each <, > and &.
//
// It is not for digests, which hash the standard encoding.
package plainjson

import (
	"bytes"
	"encoding/json"
)

// Marshal is json.Marshal with no escapes for HTML.
func Marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}
