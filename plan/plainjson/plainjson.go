// Package plainjson writes and reads the JSON that is stored and sent, which holds users' texts.
//
// It is not for digests, which hash the standard encoding.
package plainjson

import (
	"bytes"
	"encoding/json"
)

// Marshal is json.Marshal with no escapes for HTML, which take six bytes for each <, > and &.
func Marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// Unmarshal reads JSON into a pointer. A field that its type lacks is an error: dropping it would lose data.
func Unmarshal(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
