#!/bin/sh
# Makes a container fit for systemd and the kubelet, then becomes systemd.
set -eu

# The kubelet propagates volume mounts into pods.
mount --make-rshared /

findmnt --raw --noheadings --output TARGET --submounts /sys/fs/cgroup | while read -r target; do
	mount -o remount,bind,rw "$target"
done

# Under cgroup v2 a group hands controllers down only while it holds no process.
# "docker exec" may add one at any moment, hence the repeats.
if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
	mkdir -p /sys/fs/cgroup/init.scope
	controllers=$(sed 's/[^ ][^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers)
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		for pid in $(cat /sys/fs/cgroup/cgroup.procs); do
			echo "$pid" 2>/dev/null >/sys/fs/cgroup/init.scope/cgroup.procs || true
		done
		echo "$controllers" >/sys/fs/cgroup/cgroup.subtree_control && break
	done
fi

# These settings are not namespaced. The kubelet finds the values that it wants
# in plain files, and the shared kernel keeps its own.
mkdir -p /run/sealer-host
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	name=${setting%=*}
	[ -e "/proc/sys/$name" ] || continue
	echo "${setting#*=}" >"/run/sealer-host/${name##*/}"
	mount --bind "/run/sealer-host/${name##*/}" "/proc/sys/$name"
done
# systemd would raise these two, for the whole machine.
for name in fs/file-max fs/nr_open; do
	mount --bind -o ro "/proc/sys/$name" "/proc/sys/$name"
done

# The kubelet does not start without a kernel log.
[ -e /dev/kmsg ] || ln -s console /dev/kmsg

[ -s /etc/machine-id ] || tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
if [ ! -s /etc/ssh/ssh_host_ed25519_key.pub ]; then
	rm -f /etc/ssh/ssh_host_ed25519_key
	ssh-keygen -q -t ed25519 -N '' -C '' -f /etc/ssh/ssh_host_ed25519_key
fi

exec /lib/systemd/systemd
