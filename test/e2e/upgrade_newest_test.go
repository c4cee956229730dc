//go:build e2e && chaos

package e2e

import "testing"

// TestUpgradeToTheNewest crosses from etcd 3.6 to 3.7.
func TestUpgradeToTheNewest(t *testing.T) {
	newSite(t, "newest", 3, 3).upgrades(t, "v1.36.8", kubernetes)
}
