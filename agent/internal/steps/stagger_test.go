package steps

import (
	"slices"
	"testing"
)

func TestAnInitialMemberWaitsOnlyForThoseBeforeIt(t *testing.T) {
	urls := []string{"https://192.0.2.1:2380", "https://192.0.2.11:2380", "https://192.0.2.3:2380"}
	initialMembers := "a=" + urls[0] + ",b=" + urls[1] + ",c=" + urls[2]
	for i, own := range urls {
		if got := peersBefore(initialMembers, own); !slices.Equal(got, urls[:i]) {
			t.Errorf("%s waits for %q", own, got)
		}
	}
}
