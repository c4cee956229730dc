ready=$1 user=$2 key=$3 disks=$4 first=$5
set -eE
trap 'echo "its first boot failed at: ${BASH_COMMAND%% *}; see /var/log/cloud-init-output.log" >"$ready"' ERR

if [ "$user" != root ]; then
	id -- "$user" >/dev/null 2>&1 || useradd --create-home --shell /bin/bash -- "$user"
	grep '^root:' /etc/shadow | cut -d: -f2 | sed "s/^/$user:/" | chpasswd --encrypted
	mkdir -p /etc/sudoers.d
	echo "$user ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/sealer
fi
if [ -n "$key" ]; then
	dir=$(getent passwd -- "$user" | cut -d: -f6)/.ssh
	install -d -m 700 -o "$user" "$dir"
	echo "$key" >>"$dir/authorized_keys"
	chown -- "$user" "$dir/authorized_keys"
fi

# Only a cloud disk with no partition table and no signature of any kind is formatted.
number=0
for disk in $(realpath -eq /dev/disk/by-id/virtio-* /dev/disk/by-id/nvme-Alibaba_Cloud_Elastic_Block_Storage_* | sort -u); do
	if [ "$number" = "$disks" ] || [ -e "/sys/class/block/${disk##*/}/partition" ]; then continue; fi
	signatures=$(wipefs --no-act "$disk")
	if [ -n "$signatures" ]; then continue; fi
	number=$((number + 1))
	place=/data$number
	if [ "$number" = 1 ]; then place=$first; fi
	mkfs.ext4 -q "$disk"
	mkdir -p "$place"
	mount "$disk" "$place"
	echo "UUID=$(blkid -p -s UUID -o value "$disk") $place ext4 defaults 0 2" >>/etc/fstab
done
if [ "$number" != "$disks" ]; then
	echo "it found $number of its $disks data disks" >"$ready"
	exit 1
fi
: >"$ready"
