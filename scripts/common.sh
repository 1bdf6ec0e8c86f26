# Sourced by the other scripts: moves to the top of the checkout, and names the shared cache.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/jmsgate
venv=$cache/venv

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

# configure FOLDER [MESON OPTION...]
configure() {
    local folder=$1 again=() output
    shift
    [[ -f $folder/build.ninja ]] && again=(--reconfigure)
    output=$(meson setup "${again[@]}" "$folder" "$@" 2>&1) || { echo "$output" >&2; return 1; }
}
