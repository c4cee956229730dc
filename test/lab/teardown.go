//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// tearDown stops the engine and the virtual machines, and clears what they left, also after a crash or a reboot.
func tearDown(ctx context.Context) error {
	defer thawPods(ctx)()
	if pid, ok := enginePID(); ok {
		_ = syscall.Kill(pid, syscall.SIGTERM) // it may just have ended
		grace, cancel := context.WithTimeout(ctx, 30*time.Second)
		_ = await(grace, func() bool { return !isEngineProcess(pid) }) // if not, it is killed below
		cancel()
	}
	killing, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var left []int
	if err := await(killing, func() bool {
		left = labProcesses()
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL) // the next round shows whether it worked
		}
		return len(left) == 0
	}); err != nil {
		return fmt.Errorf("end the lab's processes %v: %w", left, err)
	}
	removeCgroups()
	if _, err := os.Lstat(namespaceFile); err == nil {
		if _, err := run(ctx, "ip", "netns", "delete", labName); err != nil {
			return err
		}
	}
	disks, err := machinesDir()
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(disks), os.RemoveAll(runDir))
}

// enginePID is the recorded pid, unless another program has it by now.
func enginePID() (int, bool) {
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return 0, false
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid, err == nil && isEngineProcess(pid)
}

// isEngineProcess recognises the lab's dockerd, containerd and shims, by the
// lab's own paths that they were started with.
func isEngineProcess(pid int) bool {
	argv := strings.Split(procFile(pid, "cmdline"), "\x00")
	switch program := filepath.Base(argv[0]); {
	case program == "dockerd":
		return slices.Contains(argv, configFile)
	case strings.HasPrefix(program, "containerd"):
		return slices.ContainsFunc(argv, func(arg string) bool { return strings.HasPrefix(arg, execRoot+"/") })
	case program == "docker-proxy":
		return inNamespace(strconv.Itoa(pid))
	}
	return false
}

// labProcesses lists the engine's processes, those in its containers, and the virtual machines.
func labProcesses() []int {
	return processes(func(pid int) bool {
		return isEngineProcess(pid) || isMachineProcess(pid, machineRunDir) || strings.Contains(procFile(pid, "cgroup"), "/"+labName+"/")
	})
}

// processes lists the live processes that match.
func processes(match func(pid int) bool) []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || procFile(pid, "cmdline") == "" { // not a process, or a dead one
			continue
		}
		if match(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// procFile is empty if the process has gone.
func procFile(pid int, name string) string {
	text, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name))
	return string(text)
}

func inNamespace(process string) bool {
	lab, err := os.Stat(namespaceFile)
	if err != nil {
		return false
	}
	its, err := os.Stat(filepath.Join("/proc", process, "ns", "net"))
	return err == nil && os.SameFile(lab, its)
}

// removeCgroups removes the groups of killed containers, as far as it can: one
// that stays only wastes a little memory.
func removeCgroups() {
	var dirs []string
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && strings.Contains(path+"/", "/"+labName+"/") {
			dirs = append(dirs, path)
		}
		return nil
	})
	for _, dir := range slices.Backward(dirs) {
		_ = syscall.Rmdir(dir)
	}
}
