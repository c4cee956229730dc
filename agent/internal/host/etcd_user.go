package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/journal"
)

// etcdAccount names both the user and the group. The benchmark asks for these names.
const etcdAccount = "etcd"

// EnsureEtcdUser takes the host's own user etcd, or makes one. One that has since gone comes back with its IDs, which the data has.
func (h *Host) EnsureEtcdUser(ctx context.Context) (journal.Owner, error) {
	if owner, found := h.findEtcdUser(ctx); found {
		return owner, nil
	}
	if err := h.Permit("make the user "+etcdAccount, "it is missing"); err != nil {
		return journal.Owner{}, err
	}
	group := []string{"--system"}
	user := []string{"--system", "--gid", etcdAccount, "--no-create-home", "--home-dir", "/nonexistent", "--shell", "/bin/false"}
	if had := h.Journal.Read().Etcd.Owner; had != (journal.Owner{}) {
		group, user = append(group, "--gid", strconv.Itoa(had.GID)), append(user, "--uid", strconv.Itoa(had.UID))
	}
	var err error
	if h.getent(ctx, "group") == nil {
		err = h.addAccount(ctx, "groupadd", group, func(u *journal.EtcdUser) { u.MadeGroup = true })
	}
	if err == nil {
		err = h.addAccount(ctx, "useradd", user, func(u *journal.EtcdUser) { u.MadeUser = true })
	}
	owner, found := h.findEtcdUser(ctx)
	if !found {
		return owner, errors.Join(errors.New("the user etcd, which profile: cis needs, cannot be made; make it on this host"), err)
	}
	return owner, nil
}

// addAccount takes its note back if the program refuses, as it does for an account that was there and could not be looked up.
func (h *Host) addAccount(ctx context.Context, program string, flags []string, note func(*journal.EtcdUser)) error {
	before := h.Journal.Read().Etcd
	if err := h.Journal.Write(func(e *journal.Entries) { note(&e.Etcd) }); err != nil {
		return err
	}
	if _, err := h.Programs.Run(ctx, program, append(flags, etcdAccount)...); err != nil {
		return errors.Join(err, h.Journal.Write(func(e *journal.Entries) { e.Etcd = before }))
	}
	return nil
}

func (h *Host) findEtcdUser(ctx context.Context) (_ journal.Owner, found bool) {
	fields := h.getent(ctx, "passwd")
	if len(fields) < 4 {
		return journal.Owner{}, false
	}
	uid, uidErr := strconv.Atoi(fields[2])
	gid, gidErr := strconv.Atoi(fields[3])
	return journal.Owner{UID: uid, GID: gid}, uidErr == nil && gidErr == nil
}

// getent gives the fields of etcd's entry, or nil. Unlike /etc/passwd, it also knows the accounts of a directory service.
func (h *Host) getent(ctx context.Context, database string) []string {
	line, err := h.Programs.Run(ctx, "getent", database, etcdAccount)
	if err != nil {
		return nil
	}
	return strings.Split(strings.TrimSpace(line), ":")
}

// OwnEtcdData gives etcd's directory and the member's data to an owner. Data that was set aside, and the operator's, stay as they are.
func (h *Host) OwnEtcdData(dir string, owner journal.Owner) error {
	var strays []string
	look := func(path string) {
		if is, err := h.Files.Owner(path); err == nil && is != owner {
			strays = append(strays, path)
		}
	}
	// The directory may be a link. No link below it is followed.
	look(dir + "/.")
	// etcd renames and removes files meanwhile, and a host may have no member.
	_ = filepath.WalkDir(h.Path(filepath.Join(dir, "member")), func(opened string, _ fs.DirEntry, _ error) error {
		look(h.trim(opened))
		return nil
	})
	if len(strays) == 0 {
		return nil
	}
	if err := h.Permit("change the owner of "+dir, "some of etcd's data has another"); err != nil {
		return err
	}
	for _, path := range strays {
		if err := h.Files.Chown(path, owner); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// RemoveEtcdUser is for a host on which etcd has stopped. It gives the data back to root, and removes only the accounts that were made here.
func (h *Host) RemoveEtcdUser(ctx context.Context) error {
	had := h.Journal.Read().Etcd
	if had.Dir != "" {
		if err := h.OwnEtcdData(had.Dir, journal.Owner{}); err != nil {
			return err
		}
	}
	if err := h.Journal.Write(func(e *journal.Entries) { e.Etcd.Owner, e.Etcd.Dir = journal.Owner{}, "" }); err != nil {
		return err
	}
	// userdel may take the group with it.
	for _, account := range []struct {
		ours              bool
		database, program string
	}{{had.MadeUser, "passwd", "userdel"}, {had.MadeGroup, "group", "groupdel"}} {
		if !account.ours || h.getent(ctx, account.database) == nil {
			continue
		}
		if _, err := h.Programs.Run(ctx, account.program, etcdAccount); err != nil {
			return fmt.Errorf("remove the account etcd: %w", err)
		}
	}
	return h.Journal.Write(func(e *journal.Entries) { e.Etcd = journal.EtcdUser{} })
}
