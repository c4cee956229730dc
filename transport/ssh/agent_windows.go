package ssh

import (
	"cmp"
	"net"
	"path/filepath"
	"strings"

	"github.com/Microsoft/go-winio"
)

func dialAgent(socket string) (net.Conn, error) {
	socket = filepath.FromSlash(cmp.Or(socket, `\\.\pipe\openssh-ssh-agent`))
	if !strings.HasPrefix(socket, `\\.\pipe\`) {
		return net.DialTimeout("unix", socket, agentAnswerLimit)
	}
	limit := agentAnswerLimit
	return winio.DialPipe(socket, &limit)
}
