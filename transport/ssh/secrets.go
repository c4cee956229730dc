package ssh

import (
	"fmt"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// Password gives the text of a Clusterfile's field, which is empty only when the field is.
func (d *Dialer) Password(field string, s clusterfile.Secret) (string, error) {
	text, err := d.files.Password(userfiles.Secret(s))
	if err != nil {
		return "", fmt.Errorf("%s: %w", field, err)
	}
	return text, nil
}

// Path resolves a path of the Clusterfile.
func (d *Dialer) Path(path string) (string, error) { return d.files.Path(path) }
