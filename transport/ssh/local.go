package ssh

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
)

// localMachine is what ssh would know of the machine that it runs on.
type localMachine struct {
	user string
	// sshDir holds the ssh_config and ssh_known_hosts of all users.
	sshDir string
}

func thisMachine() localMachine {
	m := localMachine{user: cmp.Or(os.Getenv("USER"), "root"), sshDir: "/etc/ssh"}
	if account, err := user.Current(); err == nil {
		// Windows puts the domain first.
		m.user = account.Username[strings.LastIndex(account.Username, `\`)+1:]
	}
	if runtime.GOOS == "windows" {
		m.sshDir = filepath.Join(os.Getenv("ProgramData"), "ssh")
	}
	return m
}
