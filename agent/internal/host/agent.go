package host

import (
	"io"
	"os"
	"sync"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// RunningBinary stays readable after the file that it was started from is gone.
const RunningBinary = "/proc/self/exe"

// RunningDigest is that of this program.
var RunningDigest = sync.OnceValues(func() (image.Digest, error) { return FileDigest(RunningBinary) })

// PlaceAgent makes the installed agent the binary that is running.
func (h *Host) PlaceAgent(readBy string) error {
	digest, err := RunningDigest()
	if err != nil {
		return err
	}
	return h.Place(File{Path: plan.AgentBinary, Mode: 0o755, ReadBy: readBy}, digest, func(w io.Writer) error {
		binary, err := os.Open(RunningBinary)
		if err != nil {
			return err
		}
		defer binary.Close()
		_, err = io.Copy(w, binary)
		return err
	})
}
