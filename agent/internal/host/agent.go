package host

import (
	"io"
	"os"
	"sync"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

// runningBinary stays readable after the file that it was started from is gone.
const runningBinary = "/proc/self/exe"

var runningDigest = sync.OnceValues(func() (image.Digest, error) { return FileDigest(runningBinary) })

// PlaceAgent makes the installed agent the binary that is running.
func (h *Host) PlaceAgent(readBy string) error {
	digest, err := runningDigest()
	if err != nil {
		return err
	}
	return h.Place(File{Path: plan.AgentBinary, Mode: 0o755, ReadBy: readBy}, digest, func(w io.Writer) error {
		self, err := os.Open(runningBinary)
		if err != nil {
			return err
		}
		defer self.Close()
		_, err = io.Copy(w, self)
		return err
	})
}
