//go:build linux

package lab

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/sealer-seed/sealer/test/lab/materials"
)

// machineSuite is Debian 13.
const machineSuite = "trixie"

// configureMachine runs in the new root, once its packages are installed.
const configureMachine = `
cat >/etc/fstab <<END
/dev/vda none swap sw
tmpfs /tmp tmpfs noexec,nosuid,nodev
END
ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
printf '127.0.0.1 localhost\n::1 localhost\n' >/etc/hosts
# The kernel's command line gives the name and the address.
rm -f /etc/hostname
systemctl enable systemd-network-generator.service systemd-networkd.service
# Timers would write files that a test takes for the product's.
systemctl mask getty.target serial-getty@.service timers.target

# Identity is made at first boot, so that no two machines share it.
rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id
: >/etc/machine-id
mkdir /etc/systemd/system/sshd-keygen.service.d /etc/systemd/system/qemu-guest-agent.service.d
cat >/etc/systemd/system/sshd-keygen.service.d/lab.conf <<END
[Unit]
ConditionFirstBoot=
ConditionPathExists=!/etc/ssh/ssh_host_ed25519_key
[Service]
ExecStart=
ExecStart=ssh-keygen -q -t ed25519 -N "" -f /etc/ssh/ssh_host_ed25519_key
END
# The guest agent logs every request.
printf '[Service]\nLogLevelMax=notice\n' >/etc/systemd/system/qemu-guest-agent.service.d/lab.conf
`

// secondStage is init in a root of another architecture, whose packages are only extracted.
// Running their scripts under its own kernel needs no binfmt_misc handler in this machine's.
const secondStage = `#!/bin/sh -e
export PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive INITRD=No
mount -t proc proc /proc
ln -s mawk /usr/bin/awk
dpkg --install --force-depends,unsafe-io /debs/base-passwd_*.deb
dpkg --install --force-depends,unsafe-io,confnew /debs/*.deb
rm -r /debs /second-stage
` + configureMachine + `
echo ` + secondStageDone + `
sync
echo u >/proc/sysrq-trigger
sleep 2
echo o >/proc/sysrq-trigger
sleep 60
`

const secondStageDone = "the second stage is done"

// machineImage is a cached directory, from which every virtual machine of an architecture starts.
type machineImage string

func (i machineImage) kernel() string { return filepath.Join(string(i), "vmlinuz") }
func (i machineImage) disk() string   { return filepath.Join(string(i), "root.img") }

// image names the image by its recipe. It may not exist yet.
func (r machineRecipe) image() (machineImage, error) {
	cache, err := materials.CacheDir()
	sum := sha256.Sum256([]byte(machineSuite + r.packages + r.programs + secondStage))
	return machineImage(filepath.Join(cache, fmt.Sprintf("machine-%s-%x", r.arch, sum[:6]))), err
}

// PrepareMachines installs qemu and makes the disk that NewMachine needs for a
// kind of machine. It downloads, so it runs outside the lab.
func PrepareMachines(ctx context.Context, kind MachineKind, log io.Writer) error {
	recipe, err := kind.recipe(ctx)
	if err != nil {
		return err
	}
	image, err := recipe.image()
	if err != nil {
		return err
	}
	unlock, err := lockPath(string(image) + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	board := boards[recipe.arch]
	programs := map[string]string{
		board.program:  board.debianPackage,
		board.compiler: board.compilerPackage,
		"mke2fs":       "e2fsprogs",
		"mkswap":       "util-linux",
		"mmdebstrap":   "mmdebstrap",
	}
	if err := installPackages(ctx, programs, log); err != nil {
		return err
	}
	if _, err := os.Stat(string(image)); err == nil {
		return nil
	}
	fmt.Fprintln(log, "lab: bootstrapping the disk of the", kind, "virtual machines")
	partial := image + ".partial"
	if err := errors.Join(os.RemoveAll(string(partial)), os.Mkdir(string(partial), 0o700)); err != nil {
		return err
	}
	if err := partial.build(ctx, recipe); err != nil {
		return fmt.Errorf("make the disk of the %s virtual machines: %w", kind, err)
	}
	return os.Rename(string(partial), string(image))
}

func (i machineImage) build(ctx context.Context, recipe machineRecipe) error {
	arch := recipe.arch
	work := filepath.Join(string(i), "work")
	root := filepath.Join(work, "root")
	if err := os.Mkdir(work, 0o755); err != nil {
		return err
	}
	foreign := arch != runtime.GOARCH
	options := []string{"--variant=minbase", `--customize-hook=chroot "$1" sh -ec "$LAB_SCRIPT"`}
	script := configureMachine
	if foreign {
		options = []string{"--variant=extract", "--skip=check/qemu", "--include=?essential",
			`--extract-hook=mkdir "$1/debs" && cp "$1"/var/cache/apt/archives/*.deb "$1/debs"`,
			`--extract-hook=printf %s "$LAB_SCRIPT" >"$1/second-stage" && chmod +x "$1/second-stage"`}
		script = secondStage
	}
	if err := bootstrapMachine(ctx, work, root, recipe, script, options); err != nil {
		return err
	}
	if recipe.programs != "" {
		if _, err := run(ctx, "cp", "--recursive", "--no-target-directory", recipe.programs, filepath.Join(root, "usr/local/bin")); err != nil {
			return err
		}
	}
	kernels, _ := filepath.Glob(filepath.Join(root, "boot", "vmlinuz-*")) // the pattern is well formed
	if len(kernels) != 1 {
		return fmt.Errorf("want one kernel, and the packages hold %v", kernels)
	}
	if err := os.Link(kernels[0], i.kernel()); err != nil {
		return err
	}
	if _, err := run(ctx, "mke2fs", "-q", "-t", "ext4", "-d", root, i.disk(), "16G"); err != nil {
		return err
	}
	if foreign {
		if err := i.runSecondStage(ctx, arch, filepath.Join(work, "console.log")); err != nil {
			return err
		}
	}
	return os.RemoveAll(work)
}

// bootstrapMachine fills root from this machine's own apt sources and options, which it copies to work.
func bootstrapMachine(ctx context.Context, work, root string, recipe machineRecipe, script string, options []string) error {
	sources, err := machineSources(work)
	if err != nil {
		return err
	}
	aptFile := filepath.Join(work, "apt.conf")
	if err := copyAptOptions(ctx, aptFile); err != nil {
		return err
	}
	argv := append([]string{
		"--mount", // if mmdebstrap is killed, its mounts go with it
		"mmdebstrap", "--mode=root", "--architectures=" + recipe.arch, "--aptopt=" + aptFile,
		"--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
		"--include=linux-image-cloud-" + recipe.arch + "," + recipe.packages,
	}, options...)
	cmd := exec.CommandContext(ctx, "unshare", append(append(argv, machineSuite, root), sources...)...)
	// The kernel has NVMe and ext4 built in, so it needs no initrd.
	cmd.Env = append(os.Environ(), "INITRD=No", "LAB_SCRIPT="+script)
	if _, err := output(cmd); err != nil {
		return err
	}
	// The options may hold a proxy's password.
	return os.RemoveAll(filepath.Join(root, "etc/apt/apt.conf.d/99mmdebstrap"))
}

// machineSources writes this machine's sources of Debian itself to dir, aimed at machineSuite.
func machineSources(dir string) ([]string, error) {
	own, err := aptSources()
	if err != nil {
		return nil, err
	}
	debians := regexp.MustCompile(`(\s)` + suite + `\b`)
	var sources []string
	for _, file := range own {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		if !debians.Match(text) {
			continue
		}
		source := filepath.Join(dir, filepath.Base(file))
		if err := os.WriteFile(source, debians.ReplaceAll(text, []byte("${1}"+machineSuite)), 0o600); err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	if len(sources) == 0 {
		return nil, errors.New("no apt source of this machine serves Debian itself")
	}
	return sources, nil
}

func (i machineImage) runSecondStage(ctx context.Context, arch, console string) error {
	// If the script fails, the kernel panics and reboots, which ends qemu.
	argv := append(boards[arch].command(i.kernel(), i.disk(), console, "init=/second-stage", "panic=-1"), "-no-reboot")
	if _, err := run(ctx, argv...); err != nil {
		return err
	}
	printed, err := os.ReadFile(console)
	if err == nil && !strings.Contains(string(printed), secondStageDone) {
		err = fmt.Errorf("the packages were not installed; end of %s:\n%s", console, tail(string(printed)))
	}
	return err
}
