package hosttest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/journal"
)

// The machine's accounts are the lines of /etc/passwd and /etc/group. Its owners of files are only noted, so tests need no root.

func (m *Machine) getent(database, name string) (string, error) {
	for line := range strings.Lines(m.Text("/etc/" + database)) {
		if strings.HasPrefix(line, name+":") {
			return line, nil
		}
	}
	return "", errors.New("exit status 2")
}

// changeAccount is useradd, groupadd, userdel or groupdel.
func (m *Machine) changeAccount(program string, args []string) error {
	name, database := args[len(args)-1], "group"
	if strings.HasPrefix(program, "user") {
		database = "passwd"
	}
	option := func(flag string) string {
		if i := slices.Index(args, flag); i >= 0 {
			return args[i+1]
		}
		return ""
	}
	entry, _ := m.getent(database, name)
	if (entry == "") != strings.HasSuffix(program, "add") {
		return fmt.Errorf("%s: %s has the entry %q", program, database, entry)
	}
	text := strings.Replace(m.Text("/etc/"+database), entry, "", 1)
	switch program {
	case "groupadd":
		text += name + ":x:" + cmp.Or(option("--gid"), "996") + ":\n"
	case "useradd":
		group, err := m.getent("group", option("--gid"))
		if err != nil {
			return err
		}
		text += name + ":x:" + cmp.Or(option("--uid"), "997") + ":" + strings.Split(group, ":")[2] + ":::\n"
	}
	if text == "" {
		m.Delete("/etc/" + database)
	} else {
		m.Put("/etc/"+database, text)
	}
	return nil
}

func (f files) Owner(path string) (journal.Owner, error) {
	_, err := os.Lstat(f.m.Path(path))
	return f.m.Owners[filepath.Clean(path)], err
}

func (f files) Chown(path string, owner journal.Owner) error {
	return f.m.change("chown "+filepath.Clean(path), func() error {
		f.m.Owners[filepath.Clean(path)] = owner
		maps.DeleteFunc(f.m.Owners, func(_ string, o journal.Owner) bool { return o == journal.Owner{} })
		return nil
	})
}

// disown makes a tree root's, as whatever is next made at its path will be.
func (m *Machine) disown(tree string) {
	maps.DeleteFunc(m.Owners, func(path string, _ journal.Owner) bool { return strings.HasPrefix(path+"/", tree+"/") })
}
