package kubeadm

import (
	"encoding/json"
	"fmt"
	"sync"
)

// keptTexts bounds the memo at a few megabytes, and holds the texts of some thousands of hosts.
const keptTexts = 8192

var memo = struct {
	sync.Mutex
	texts map[string]string
}{texts: map[string]string{}}

// memoized renders once for each set of inputs. The planner asks for every host's
// configuration for each new state, and the YAML encoder would take most of that time.
func memoized(render func() string, inputs ...any) string {
	key, err := json.Marshal(inputs)
	if err != nil {
		panic(fmt.Sprintf("strings and numbers always encode: %v", err))
	}
	memo.Lock()
	defer memo.Unlock()
	text, ok := memo.texts[string(key)]
	if !ok {
		if len(memo.texts) >= keptTexts {
			clear(memo.texts)
		}
		text = render()
		memo.texts[string(key)] = text
	}
	return text
}
