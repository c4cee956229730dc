package steps

import (
	"os"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

func TestFilesThatTheFirstReleaseUnpackedAreNotUnpackedAgain(t *testing.T) {
	n := newNode(t, "w1")
	n.replan(false)
	dir := plan.RootfsDir("test")
	stamp := image.DigestOf([]byte(`{"dir":"` + dir + `","files":{"init.sh":"a \u0026\u0026 b \u003ec"}}` + n.plan.Image.Rootfs))
	must(t, os.MkdirAll(n.Path(dir), 0o700))
	must(t, os.WriteFile(n.Path(dir+"/.sealer-unpacked"), []byte(stamp), 0o600))
	must(t, n.pass(plan.Step{Kind: plan.WriteRootfs, Input: plan.RootfsInput{Dir: dir, Files: map[string]string{"init.sh": "a && b >c"}}}))
	if len(n.asked) > 0 {
		t.Errorf("it asked to %v", n.asked)
	}
}
