package cloud

import (
	"cmp"
	_ "embed"
	"fmt"

	"al.essio.dev/pkg/shellescape"
)

// ReadyFile is on an instance once its first boot is through. It is empty, or says what failed.
const ReadyFile = "/var/lib/sealer-first-boot"

//go:embed firstboot.sh
var firstBoot string

func (a *Account) userData(o Order) string {
	return fmt.Sprintf("#!/bin/bash\nset -- %s\n%s%s", shellescape.QuoteCommand([]string{
		ReadyFile,
		cmp.Or(a.Cloud.User, "root"),
		a.Cloud.AuthorizedKey,
		fmt.Sprint(len(o.Shape.DataDisksGiB)),
		cmp.Or(string(o.DataRoot), "/data1"),
	}), firstBoot, o.Script)
}
