package ssh

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/Microsoft/go-winio"
)

func dialAgent() (net.Conn, error) {
	socket := filepath.FromSlash(cmp.Or(os.Getenv("SSH_AUTH_SOCK"), `\\.\pipe\openssh-ssh-agent`))
	if !strings.HasPrefix(socket, `\\.\pipe\`) {
		return net.DialTimeout("unix", socket, agentAnswerLimit)
	}
	limit := agentAnswerLimit
	return winio.DialPipe(socket, &limit)
}
