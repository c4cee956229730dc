package steps

import (
	"context"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/units"
)

// liftStartLimit has an old systemd restart the node services however often they crash.
// It uses a drop-in, since a change to the unit itself would restart them on every host.
func (j job) liftStartLimit(ctx context.Context) error {
	version, err := j.Host.Systemd.Version(ctx)
	if err != nil || version >= units.StartLimitSince {
		return err
	}
	dropIn := host.File{Path: units.Node.Path() + ".d/10-sealer-start-limit.conf", Mode: 0o644}
	if j.Host.Matches(dropIn, image.DigestOf([]byte(units.NoStartLimit))) {
		return nil
	}
	if err := j.Host.Write(dropIn, units.NoStartLimit); err != nil {
		return err
	}
	return j.Host.Systemd.Reload(ctx)
}
