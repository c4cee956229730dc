package gossip

import (
	"encoding/json"
	"fmt"

	"github.com/hashicorp/memberlist"
)

// Hint is what an agent says about itself.
type Hint struct {
	// Image is the digest of the image that the host holds chunks of.
	Image string
}

const hintVersion = 1

type wireHint struct {
	Version int    `json:"v"`
	Image   string `json:"image,omitempty"`
}

// encode enforces memberlist's size limit, past which that library panics.
func (h Hint) encode() ([]byte, error) {
	meta, err := json.Marshal(wireHint{Version: hintVersion, Image: h.Image})
	if err != nil {
		return nil, err
	}
	if len(meta) > memberlist.MetaMaxSize {
		return nil, fmt.Errorf("the hint takes %d bytes, and the limit is %d", len(meta), memberlist.MetaMaxSize)
	}
	return meta, nil
}

// decodeHint gives the empty hint for what it cannot read: the sender is still alive.
func decodeHint(meta []byte) Hint {
	var w wireHint
	if json.Unmarshal(meta, &w) != nil || w.Version != hintVersion {
		return Hint{}
	}
	return Hint{Image: w.Image}
}
