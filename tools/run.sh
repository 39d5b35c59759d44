#!/usr/bin/env bash
# The `structvid` command, installed into .venv on first use.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

install_core() {
    echo "Installing StructVid into $root/.venv. The first time, this takes a few minutes."
    python -m pip install --quiet --editable "$root"
}

once install_core "$root/pyproject.toml"
exec python -m structvid_core "$@"
