#!/usr/bin/env bash
# The image of a real guest: Debian 12 with cloud-init, containerd, kubelet and kubeadm,
# configured by guest-files/. guest.ts boots it.
#
#   guest-image.sh DIR   install qemu if it is missing, and leave DIR/{kernel,initrd,disk}
#
# The image is kept until this script or guest-files/ changes. Building it needs root,
# micromamba and 2 GB of disk. Logs: DIR/log.
set -euo pipefail

[ $# -eq 1 ] || { echo "usage: $0 DIR" >&2; exit 2; }
DIR=$(realpath -m "$1")
ROOT=$DIR/root
cd "$(dirname "${BASH_SOURCE[0]}")"
source processes.sh
export K8S_TOOLS=${K8S_TOOLS:-${TMPDIR:-/tmp}/poolwright-kubernetes-tools}

HOST_PACKAGES=(qemu-system-x86 genisoimage socat mmdebstrap e2fsprogs)
# cloud-init sets the default route with net-tools, and without one a Node has no address.
GUEST_PACKAGES=(linux-image-cloud-amd64 initramfs-tools systemd-sysv udev dbus kmod mount
  cloud-init ifupdown iproute2 net-tools
  containerd runc containernetworking-plugins iptables conntrack busybox-static)

install_host_packages() {
  local installed
  installed=$(dpkg-query -W -f '${db:Status-Status}\n' "${HOST_PACKAGES[@]}" 2>/dev/null | grep -cx installed || true)
  [ "$installed" -lt ${#HOST_PACKAGES[@]} ] || return 0
  logged apt ./apt-get.sh update
  logged apt ./apt-get.sh install -y --no-install-recommends "${HOST_PACKAGES[@]}"
}

install_debian() {
  # An initrd with only the disk's drivers is quicker to make and to boot.
  logged debian mmdebstrap --variant=essential --include="${GUEST_PACKAGES[*]}" \
    --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' \
    --setup-hook='mkdir -p "$1"/etc/initramfs-tools/conf.d "$1"/usr/share/initramfs-tools/modules.d' \
    --setup-hook='echo MODULES=list >"$1"/etc/initramfs-tools/conf.d/guest' \
    --setup-hook='printf "%s\n" virtio_pci virtio_blk ext4 >"$1"/usr/share/initramfs-tools/modules.d/guest' \
    bookworm "$ROOT"
}

configure() {
  cp -r guest-files/. "$ROOT"
  install "$K8S_TOOLS"/bin/{kubeadm,kubelet} "$ROOT/usr/bin"
  mkdir -p "$ROOT/etc/kubernetes/manifests"
  # mmdebstrap copies the first two from the host.
  truncate --size 0 "$ROOT"/etc/{hostname,resolv.conf,machine-id}
  echo '127.0.0.1 localhost' >"$ROOT/etc/hosts"
  systemctl --root "$ROOT" --quiet enable kubelet load-image host-commands
  systemctl --root "$ROOT" --quiet mask getty.target systemd-logind.service timers.target e2scrub_reap.service
}

# busybox serves as the sandbox of every pod, and as the workload.
add_container_image() (
  mkdir -p "$DIR/container/files/bin"
  cd "$DIR/container"
  cp "$ROOT/bin/busybox" files/bin/sh
  ln files/bin/{sh,sleep}
  tar -cf layer.tar -C files bin
  local digest
  read -r digest _ < <(sha256sum layer.tar)
  cat >image.json <<END
{
  "os": "linux",
  "architecture": "amd64",
  "rootfs": { "type": "layers", "diff_ids": ["sha256:$digest"] },
  "config": { "Cmd": ["/bin/sleep", "1d"] }
}
END
  echo '[{ "RepoTags": ["guest.invalid/idle:1"], "Config": "image.json", "Layers": ["layer.tar"] }]' >manifest.json
  mkdir -p "$ROOT/opt"
  tar -cf "$ROOT/opt/idle.tar" manifest.json image.json layer.tar
)

remove_scratch() { rm -rf --one-file-system "$ROOT" "$DIR/container"; }

build() {
  [ "$(id -u)" -eq 0 ] || die "run as root to build the guests' image"
  say "building the guests' image in $DIR"
  rm -f "$DIR"/{built-from,disk}
  remove_scratch
  ./kubernetes.sh tools "$DIR"
  install_debian
  configure
  add_container_image
  # qemu loads these two itself, so the disk needs no boot loader.
  mv "$ROOT"/boot/vmlinuz-* "$DIR/kernel"
  mv "$ROOT"/boot/initrd.img-* "$DIR/initrd"
  logged disk mke2fs -t ext4 -d "$ROOT" "$DIR/disk" 4G
  remove_scratch
  say "built the guests' image"
}

mkdir -p "$DIR/log"
exec 9>"$DIR/lock"
flock 9

install_host_packages
sources=$(find guest-image.sh guest-files -type f | sort | xargs sha256sum)
if [ "$sources" != "$(cat "$DIR/built-from" 2>/dev/null)" ]; then
  build
  echo "$sources" >"$DIR/built-from"
fi
