//go:build !windows

package ssh

import (
	"errors"
	"net"
)

func dialAgent(socket string) (net.Conn, error) {
	if socket == "" {
		return nil, errors.New("SSH_AUTH_SOCK is not set")
	}
	return net.DialTimeout("unix", socket, agentAnswerLimit)
}
