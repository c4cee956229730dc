package hosttest

import "context"

// StandAside is that of steps.Probes. This machine never holds the VIP.
func (*Machine) StandAside(context.Context, bool) {}
