# shellcheck shell=bash
# What the scripts share. Sourcing this changes to the repository's root.

set -euo pipefail

# A relative target folder is relative to where the script was started.
case "${CARGO_TARGET_DIR:-}" in
    "" | /*) ;;
    *) CARGO_TARGET_DIR="$PWD/$CARGO_TARGET_DIR" ;;
esac
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
root="$PWD"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$root/target}"
wasmify="$CARGO_TARGET_DIR/release/wasmify"
# Debug builds are quicker so, and all scripts share them.
export CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0

step() {
    printf '\n== %s (%d s)\n' "$*" "$SECONDS" >&2
}

# Builds the tool and installs its toolchain into the cache, unless WASMIFY_IS_BUILT says that is done.
setup() {
    [[ -z "${WASMIFY_IS_BUILT:-}" ]] || return 0
    step "Building wasmify"
    cargo build --release --locked --workspace >&2
    "$wasmify" doctor --install >&2
}

# Builds the sandboxes that the wasmify.toml of a project in this repository lists. The project
# takes its versions from the tool's lock file, so that all such projects share one build of Wasmtime.
# Further arguments go to `wasmify build`.
generate() {
    (cd "$1" && "$wasmify" build "${@:2}" >&2)
    if [[ ! "$1/Cargo.lock" -nt "$root/Cargo.lock" ]]; then
        cp "$root/Cargo.lock" "$1/Cargo.lock"
    fi
}

# Takes a project, and options for clippy.
lint() {
    (cd "$1" && cargo fmt --check && cargo clippy --release --all-targets "${@:2}" -- -D warnings) >&2
}

# Puts a program on the PATH, from this conda-forge package if the machine has none.
need() {
    local tools="$CARGO_TARGET_DIR/tools/$1"
    PATH="$PATH:$tools/bin"
    command -v "$1" >/dev/null ||
        micromamba create --yes --quiet --override-channels -c conda-forge -p "$tools" "$2" >&2
}

# Where `wasmify doctor --install` has put its tools.
toolchain_folder() {
    "$wasmify" doctor --json | python3 -c 'import json, sys; print(json.load(sys.stdin)["cache"] + "/toolchain")'
}

# Copies a project with the tool's lock file, for a command that changes it. Only what is generated
# stays from the last copy.
fresh_copy() {
    mkdir -p "$2"
    find "$2" -mindepth 1 -maxdepth 1 ! -name sandboxes -exec rm -rf {} +
    cp -RL "$1/." "$root/Cargo.lock" "$2"
}

# Makes a copy of fuzz/shims in a folder, and patches these crates there.
patch_liars() {
    rm -rf "$1"
    fresh_copy "$root/fuzz/shims" "$1"
    sed 's/^\[patches\]$//; s/^\(.*\)\.deadline-ms = .*/[patches.\1]\ndeadline-ms = 200/' "$1/stateful/wasmify.toml" >>"$1/wasmify.toml"
    sed -i.old "s|HERE|$1|" "$1/wasmify.toml"
    (cd "$1" && "$wasmify" patch --no-verify "${@:2}" && cargo add --quiet --dev --path sandboxes/patched/.runtime)
}

# The -sys crates under tests/patch/stateful.
export STATEFUL="freetype-sys mozjpeg-sys onig_sys pcre2-sys tree-sitter"

# Sets FONT to the font that freetype-rs ships, which the project in this folder depends on.
find_font() {
    FONT="$(cargo metadata --format-version 1 | grep -o '"manifest_path":"[^"]*/freetype-rs-[^"/]*' | cut -d '"' -f 4)"
    export FONT="$FONT/examples/assets/FiraSans-Regular.ttf"
}
