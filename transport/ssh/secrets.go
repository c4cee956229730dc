package ssh

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

const maxSecretFile = 1 << 20

// secret returns the text of the Clusterfile's field, which is empty only when the field is.
func (d *Dialer) secret(field string, s clusterfile.Secret) (string, error) {
	switch {
	case s.FromEnv != "":
		text := os.Getenv(s.FromEnv)
		if text == "" {
			return "", fmt.Errorf("%s: the environment variable %s is empty or not set; export it", field, s.FromEnv)
		}
		return text, nil
	case s.FromFile != "":
		path, err := expandPath(s.FromFile, d.baseDir)
		if err != nil {
			return "", fmt.Errorf("%s: %w", field, err)
		}
		content, err := readSecretFile(path)
		if err != nil {
			return "", fmt.Errorf("%s: %w; correct its fromFile", field, err)
		}
		text := string(content)
		if line, ok := strings.CutSuffix(text, "\n"); ok {
			text = strings.TrimSuffix(line, "\r")
		}
		if text == "" {
			return "", fmt.Errorf("%s: %s is empty; write the secret there", field, path)
		}
		return text, nil
	}
	return s.Text, nil
}

// Password resolves a field that is not for SSH in the same way as those that are.
func (d *Dialer) Password(field string, s clusterfile.Secret) (string, error) {
	return d.password(field, s)
}

// Path resolves a path of the Clusterfile.
func (d *Dialer) Path(path string) (string, error) { return expandPath(path, d.baseDir) }

// password is a secret of one line. sudo would pass a second line on to the command.
func (d *Dialer) password(field string, s clusterfile.Secret) (string, error) {
	text, err := d.secret(field, s)
	if strings.ContainsAny(text, "\r\n\x00") {
		return "", fmt.Errorf("%s holds a line break or a NUL; a password is one line of text", field)
	}
	return text, err
}

func readSecretFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxSecretFile+1))
	if len(content) > maxSecretFile {
		return nil, fmt.Errorf("%s is over 1 MiB, too large for a key or a password", path)
	}
	return content, err
}
