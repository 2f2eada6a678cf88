#!/bin/sh
# Installs veraPDF, which the tests hold our PDF/A against. Debian and PyPI have no build of it.
set -eu

folder="$(cd "$(dirname "$0")/.." && pwd)/.tools/verapdf"
[ ! -x "$folder/bin/verapdf" ] || exit 0
if ! command -v micromamba >/dev/null; then
    echo "Without micromamba there is no veraPDF, so its test is skipped." >&2
    exit 0
fi
micromamba create -y -q -p "$folder" -c conda-forge verapdf
