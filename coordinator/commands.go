package coordinator

import (
	"context"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/command"
)

func (i *installation) runCommand(ctx context.Context, c plan.Command) error {
	if err := command.Script(ctx, c.Name, c.Text, c.Dir, c.Env); err != nil {
		return err
	}
	i.record = plan.AddonRecord{Digest: i.addon.Digest, Ready: true}
	return i.save(nil, nil)
}
