package images

import (
	"context"
	"strings"
	"testing"
)

func TestAMistypedVersionIsNotPulled(t *testing.T) {
	store, err := OpenStore(t.TempDir(), func(line string) { t.Error(line) })
	if err != nil {
		t.Fatal(err)
	}
	// Whatever Obtain tries, an ended context keeps it off the network.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	finder := Finder{Store: store, Progress: func(line string) { t.Error(line) }}
	for _, reference := range []string{"kubernetes:1.34.3", "kubernetes:v1.34", "kubernetes:latest", "kubernetes"} {
		if _, err := finder.Obtain(ctx, reference, nil); err == nil || !strings.Contains(err.Error(), "as in kubernetes:v1.37.2") {
			t.Errorf("%s: %v", reference, err)
		}
	}
}
