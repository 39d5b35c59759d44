#!/usr/bin/env bash
# Style, types and layers. Run tools/test.sh once before, which installs the checkers.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
cd "$root"

ruff check .
ruff format --check .
lint-imports
# The nodes import the core as a sibling, so mypy is shown the pack as ComfyUI loads it: as one package.
mkdir -p .cache/types/pack
for part in __init__.py nodes structvid_core; do ln -sfn "$root/$part" ".cache/types/pack/$part"; done
cd .cache/types && mypy --config-file "$root/pyproject.toml" --package pack
