#!/bin/sh
# Installs spider-rs, a peer in the benchmarks. Its later versions come without a binary.
set -eu

version=0.0.157
folder="$(cd "$(dirname "$0")/.." && pwd)/.tools/spider-rs"
[ ! -d "$folder/node_modules/@spider-rs/spider-rs-linux-x64-gnu" ] || exit 0
if ! command -v npm >/dev/null || [ "$(uname -sm)" != "Linux x86_64" ]; then
    echo "spider-rs needs npm, and Linux on x86-64." >&2
    exit 1
fi
npm install --silent --ignore-scripts --no-audit --no-fund --no-update-notifier --prefix "$folder" \
    "@spider-rs/spider-rs@$version" "@spider-rs/spider-rs-linux-x64-gnu@$version"
