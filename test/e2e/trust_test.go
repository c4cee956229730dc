//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const trustField = "trust: {keys: [cosign.pub]}"

// takesOnlySignedImages turns trust.keys on and off again, on a cluster that matches its Clusterfile. It signs the image in the store.
func (s *site) takesOnlySignedImages(t *testing.T, image string) {
	declared, err := os.ReadFile(filepath.Join(s.dir, "Clusterfile"))
	check(t, err)
	s.env = append(s.env, "COSIGN_PASSWORD=in the lab")
	s.seed(t, "keygen")
	s.write(t, "Clusterfile", strings.Replace(string(declared), "spec:\n", "spec:\n  "+trustField+"\n", 1))
	s.expect(t, 2, apply, "trust.keys refuses the image "+image)
	s.seed(t, "sign", image, "--key", "cosign.key")
	s.expect(t, 0, []string{"plan"}, "trust.keys: add the key", "No host's services are restarted.")
	s.seed(t, apply...)
	s.expect(t, 0, []string{"status"}, "signed images only")

	s.write(t, "Clusterfile", string(declared))
	s.expect(t, 2, apply, "drop trust.keys", "--prune")
	s.seed(t, prune...)
}
