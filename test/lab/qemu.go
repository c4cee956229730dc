//go:build linux

package lab

import (
	"path/filepath"
	"slices"
	"strings"
)

// board is how qemu emulates a server of one architecture.
type board struct {
	program, debianPackage string
	// compiler builds the lab's runc for it.
	compiler, compilerPackage string
	machine, cpu              string
	// console is the kernel's name for the first serial port.
	console string
}

// The processors are old ones, since vector instructions and pointer authentication are slow to emulate.
var boards = map[string]board{
	"amd64": {"qemu-system-x86_64", "qemu-system-x86", "x86_64-linux-gnu-gcc", "gcc", "q35", "Nehalem", "ttyS0"},
	"arm64": {
		"qemu-system-aarch64",
		"qemu-system-arm",
		"aarch64-linux-gnu-gcc",
		"crossbuild-essential-arm64",
		"virt",
		"cortex-a72",
		"ttyAMA0",
	},
}

// kernelParameters spare the emulator work, and keep the kernel from taking a busy machine for a broken timer or disk.
const kernelParameters = "root=/dev/nvme0n1 rootwait rw quiet mitigations=off init_on_alloc=0 cryptomgr.notests " +
	"no_timer_check tsc=reliable nvme_core.io_timeout=300"

// command boots a kernel on a root disk, with no network, and appends what it prints to the file console.
//
// It never asks for KVM. Inside a virtual machine /dev/kvm may open and then fail to run a guest, and qemu does not fall back from that.
func (b board) command(kernel, disk, console string, parameters ...string) []string {
	return []string{
		b.program, "-nodefaults", "-display", "none",
		"-accel", "tcg,tb-size=1024", "-machine", b.machine, "-cpu", b.cpu, "-smp", "1", "-m", "3G",
		"-kernel", kernel, "-append", strings.Join(append([]string{kernelParameters, "console=" + b.console}, parameters...), " "),
		// What the guest has flushed outlives qemu in this machine's page cache, so qemu need not flush it.
		"-drive", "if=none,id=root,format=raw,cache=unsafe,file=" + qemuEscape(disk), "-device", "nvme,drive=root,serial=root",
		"-chardev", "file,id=console,append=on,path=" + qemuEscape(console), "-serial", "chardev:console",
		"-device", "virtio-rng-pci",
	}
}

// qemuEscape makes text a value in a list of options.
func qemuEscape(text string) string { return strings.ReplaceAll(text, ",", ",,") }

// isMachineProcess recognises a qemu of the lab's, by a pid file that starts with prefix.
func isMachineProcess(pid int, prefix string) bool {
	argv := strings.Split(procFile(pid, "cmdline"), "\x00")
	return strings.HasPrefix(filepath.Base(argv[0]), "qemu-system-") &&
		slices.ContainsFunc(argv, func(arg string) bool { return strings.HasPrefix(arg, prefix) })
}
