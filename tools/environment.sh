# Sourced by the other scripts: makes .venv on first use, and enters it.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
[ -d "$root/.venv" ] || "${PYTHON:-python3}" -m venv "$root/.venv"
export PATH="$root/.venv/bin:$root/.venv/Scripts:$PATH"

# once NAME FILE...: runs the function NAME, unless it has run since the files last changed.
once() {
    local stamp="$root/.venv/$1.done" state
    state=$(cat "${@:2}" | cksum)
    if [ "$(cat "$stamp" 2>/dev/null)" != "$state" ]; then
        "$1" >&2
        echo "$state" >"$stamp"
    fi
}
