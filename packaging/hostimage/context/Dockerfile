# A host for Kubernetes: systemd and sshd, and no container runtime.
ARG BASE
FROM ${BASE}

COPY packages.txt /usr/share/sealer-host/packages.txt
# Identity is made at first boot, so that no two hosts share it.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive xargs -a /usr/share/sealer-host/packages.txt apt-get install -y --no-install-recommends \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* /usr/sbin/policy-rc.d /etc/ssh/ssh_host_* /etc/machine-id /var/lib/dbus/machine-id

# The first group would change the kernel that all hosts share; the second has no use in a container.
# /dev/kmsg is the console here, so journald must not read it.
RUN systemctl mask \
      systemd-sysctl.service systemd-binfmt.service proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount \
      systemd-modules-load.service modprobe@.service systemd-pstore.service systemd-random-seed.service \
      systemd-udevd.service systemd-udevd-control.socket systemd-udevd-kernel.socket systemd-udev-trigger.service \
      sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount dev-hugepages.mount \
 && systemctl mask \
      getty.target getty@.service getty-static.service console-getty.service systemd-journald-audit.socket \
      systemd-remount-fs.service systemd-firstboot.service apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
      e2scrub_all.timer e2scrub_reap.service fstrim.timer \
 && systemctl enable ssh.service \
 && systemctl set-default multi-user.target \
 && mkdir -p /etc/systemd/journald.conf.d /lib/modules \
 && printf '[Journal]\nReadKMsg=no\n' > /etc/systemd/journald.conf.d/50-sealer-host.conf \
 && printf 'HostKey /etc/ssh/ssh_host_ed25519_key\nPermitRootLogin yes\n' > /etc/ssh/sshd_config.d/50-sealer-host.conf

COPY entrypoint.sh /usr/local/sbin/sealer-host-boot
ENV container=docker
STOPSIGNAL SIGRTMIN+3
ENTRYPOINT ["/bin/sh", "/usr/local/sbin/sealer-host-boot"]
