package materials

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// cacheFormat is part of every key. Raise it when an unchanged recipe must give other bytes.
const cacheFormat = 1

// cache is a directory of entries, each named for the recipe that made it.
type cache string

// CacheDir makes the directory in which the whole lab keeps what it caches, and returns its absolute path.
func CacheDir() (string, error) {
	dir := os.Getenv("SEALER_LAB_CACHE")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("find the lab's cache: %w; set SEALER_LAB_CACHE", err)
		}
		dir = filepath.Join(home, ".cache", "sealer-lab")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

func openCache() (cache, error) {
	root, err := CacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "materials")
	return cache(dir), os.MkdirAll(dir, 0o755)
}

// entry returns the directory that holds the result of recipe, calling fill on an empty one when
// there is none. An entry appears whole or not at all, and of several callers only one fills it.
func (c cache) entry(ctx context.Context, name string, recipe any, fill func(dir string) error) (string, error) {
	key, err := json.Marshal([]any{cacheFormat, recipe})
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(key)
	dir := filepath.Join(string(c), fmt.Sprintf("%s-%x", name, sum[:6]))
	if exists(dir) {
		return dir, nil
	}
	unlock, err := lock(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(dir) {
		return dir, nil
	}

	// Every attempt has a new name, as the child of a killed attempt may still be writing to its own.
	attempts := dir + ".partial"
	_ = os.RemoveAll(attempts)
	if err := os.MkdirAll(attempts, 0o755); err != nil {
		return "", err
	}
	defer os.RemoveAll(attempts)
	attempt, err := os.MkdirTemp(attempts, "")
	if err != nil {
		return "", err
	}
	if err := fill(attempt); err != nil {
		return "", fmt.Errorf("gather %s: %w", name, err)
	}
	return dir, os.Rename(attempt, dir)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// lock waits for an exclusive lock, which the kernel drops if the process dies.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for {
		err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { _ = f.Close() }, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-time.After(100 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		_ = f.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
}

// run runs a command in dir and returns its standard output.
func run(ctx context.Context, dir string, argv ...string) (string, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.WaitDelay = time.Second
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%w; the lab needs it installed", err)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(argv, " "), err, out, &stderr)
	}
	return string(out), nil
}
