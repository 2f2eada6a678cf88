#!/bin/sh
# Installs the missing Debian packages of a list in scripts/packages/.
set -eu

missing=""
for package in $(sed 's/#.*//' "$(dirname "$0")/packages/$1.txt"); do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "Without apt-get, install the equals of these Debian packages yourself:$missing" >&2
    exit 0
fi
as_root=""
if [ "$(id -u)" != 0 ]; then
    as_root=sudo
    if ! command -v sudo >/dev/null; then
        echo "As root, run: apt-get install$missing" >&2
        exit 1
    fi
fi
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
