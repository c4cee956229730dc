//go:build linux

package lab

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/hostimage"
)

func TestTheBaseImageStocksWhatTheRecipeInstalls(t *testing.T) {
	listed, err := os.ReadFile("../../packaging/hostimage/context/packages.txt")
	if err != nil {
		t.Fatal(err)
	}
	recipe := hostimage.For("")
	if got, err := packagesOf(recipe); err != nil || !slices.Equal(got, strings.Fields(string(listed))) {
		t.Errorf("got %q, %v", got, err)
	}
}
