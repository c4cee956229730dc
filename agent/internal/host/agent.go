package host

import (
	"io"
	"os"

	"github.com/sealer-seed/sealer/plan"
)

// RunningBinary stays readable after the file that it was started from is gone.
const RunningBinary = "/proc/self/exe"

// PlaceAgent makes the installed agent the binary that is running.
func (h *Host) PlaceAgent(readBy string) error {
	digest, err := h.RunningDigest()
	if err != nil {
		return err
	}
	return h.Place(File{Path: plan.AgentBinary, Mode: 0o755, ReadBy: readBy}, digest, func(w io.Writer) error {
		binary, err := os.Open(h.Path(RunningBinary))
		if err != nil {
			return err
		}
		defer binary.Close()
		_, err = io.Copy(w, binary)
		return err
	})
}
