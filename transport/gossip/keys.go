package gossip

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// SetKeys has this agent encrypt with the first key, and hear whoever uses any of them.
func (g *Group) SetKeys(keys [][]byte) error {
	var err error
	for _, key := range keys {
		err = errors.Join(err, g.keyring.AddKey(key))
	}
	err = errors.Join(err, g.keyring.UseKey(keys[0]))
	for _, held := range slices.Clone(g.keyring.GetKeys()) {
		if !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, held) }) {
			err = errors.Join(err, g.keyring.RemoveKey(held))
		}
	}
	if err != nil {
		return fmt.Errorf("gossip key: %w", err)
	}
	return nil
}
