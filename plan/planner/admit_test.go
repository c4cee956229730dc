package planner

import "testing"

// An operation with no row in the table would be admitted at any time.
func TestAPausedClusterAdmitsNoOperation(t *testing.T) {
	c := installed(t, testSpec(3, 1))
	c.run()
	c.s.Paused = true
	for _, h := range c.s.Spec.Hosts {
		report := c.o.Reports[h.ID].Report
		report.Paused = true
		c.hear(h.ID, report)
	}
	for op := range operationCount {
		for _, h := range c.s.Spec.Hosts {
			if newView(NewDesired(c.s), c.o).admit(op, h) {
				t.Errorf("operation %d is admitted on %s", op, h.ID)
			}
		}
	}
}
