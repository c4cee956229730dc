package ssh

import (
	"fmt"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// password gives the text of a Clusterfile's field, which is empty only when the field is.
func (d *Dialer) password(field string, s clusterfile.Secret) (string, error) {
	text, err := d.files.Password(userfiles.Secret(s))
	if err != nil {
		return "", fmt.Errorf("%s: %w", field, err)
	}
	return text, nil
}
