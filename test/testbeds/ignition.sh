#!/usr/bin/env bash
# Unpacks Debian's Ignition into DIR, for its validator. Installing the package would add it to the initramfs.
#
#   ignition.sh DIR   leaves DIR/usr/bin/ignition-validate
set -euo pipefail

[ $# -eq 1 ] || { echo "usage: $0 DIR" >&2; exit 2; }
APT_GET=$(realpath "$(dirname "$0")/apt-get.sh")
mkdir -p "$1"
cd "$1"
[ ! -f complete ] || exit 0

"$APT_GET" download ignition || { "$APT_GET" update && "$APT_GET" download ignition; }
dpkg-deb -x ignition_*.deb .
rm ignition_*.deb
touch complete
