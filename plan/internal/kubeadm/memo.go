package kubeadm

import (
	"sync"

	"github.com/sealer-seed/sealer/plan/internal/values"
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
	key := string(values.Encode(inputs))
	memo.Lock()
	defer memo.Unlock()
	text, ok := memo.texts[key]
	if !ok {
		if len(memo.texts) >= keptTexts {
			clear(memo.texts)
		}
		text = render()
		memo.texts[key] = text
	}
	return text
}
