# shellcheck shell=bash
# Compares public APIs and generated code with their snapshots in tests/api. With WASMIFY_ACCEPT=1
# it adds to the former and replaces the latter.
# Source scripts/lib/setup.sh first.

api_work="$CARGO_TARGET_DIR/api"
as_json=(-Dwarnings -Zunstable-options --output-format=json)

# JSON is an unstable option of a stable rustdoc. Set for all of cargo, this would rebuild everything.
mkdir -p "$api_work"
printf '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n' >"$api_work/rustdoc.$$"
chmod +x "$api_work/rustdoc.$$"
# Another script may be running the one that is there.
mv "$api_work/rustdoc.$$" "$api_work/rustdoc"

document_workspace() {
    RUSTDOC="$api_work/rustdoc" RUSTDOCFLAGS="${as_json[*]}" \
        cargo doc --no-deps --release --locked --workspace --all-features >&2
}

# Takes a generated crate's folder and name. Cargo cannot document a crate that only tests use.
document_generated() {
    local built="$CARGO_TARGET_DIR/release"
    CARGO_MANIFEST_DIR="$(realpath "$1")" "$api_work/rustdoc" "${as_json[@]}" --edition 2024 --crate-name "$2" \
        -L "$built/deps" --extern wasmify_runtime="$built/libwasmify_runtime.rlib" -o "$CARGO_TARGET_DIR/doc" "$1/src/lib.rs"
}

# Takes a crate that has been documented, its snapshot's name, and a pattern for the lines to leave out.
compare_api() {
    local now="$api_work/$1.txt" snapshot="${root:?}/tests/api/$2.txt"
    # The private module that defines a type is no part of the API.
    (cd "$root/tests/api" && cargo run --quiet --locked -- "$CARGO_TARGET_DIR/doc/$1.json") |
        sed -E 's/(wasmify_runtime::(drop_in::|exchange::)?)([a-z_]+::)*([A-Z])/\1\4/g' |
        grep -Ev "${3:-^$}" >"$now"
    if [[ -n "${WASMIFY_ACCEPT:-}" ]] && ! grep -sFxvf "$now" "$snapshot" >&2; then
        mkdir -p "$(dirname "$snapshot")"
        cp "$now" "$snapshot"
    fi
    diff -u "$snapshot" "$now" >&2 || {
        echo "The API of $1 has changed. Lines may only be added: then run this with WASMIFY_ACCEPT=1." >&2
        exit 1
    }
}

# Takes a generated file and its snapshot's name.
compare_code() {
    local now="$api_work/digests.${2//\//.}.txt" snapshot="${root:?}/tests/api/$2.txt"
    python3 "$root/scripts/lib/digests.py" "$1" >"$now"
    if [[ -n "${WASMIFY_ACCEPT:-}" ]]; then
        install -D -m 644 "$now" "$snapshot"
    fi
    diff -u "$snapshot" "$now" >&2 || {
        echo "These items of $1 have changed. If they are right, run this with WASMIFY_ACCEPT=1." >&2
        exit 1
    }
}

# Compares the methods that shipped recipes give to the sandboxes of the current folder's project:
# their signatures and their code. An entry of a recipe that stops fitting shows as a missing method.
compare_recipes() {
    local record name source
    for record in sandboxes/*/wasmify.json; do
        read -r name source < <(python3 -c \
            'import json, sys; it = json.load(sys.stdin); print(it["package"], it["source"]["name"])' <"$record")
        if [[ -f "$root/wasmify/recipes/$source.toml" && "$name" == "${source%[-_]sys}-sandbox" ]]; then
            document_generated "$(dirname "$record")" "${name//-/_}"
            # The raw layer follows the library's version, and the traits are the same for all.
            compare_api "${name//-/_}" "recipes/$source" "^impl|^pub use |^[^:]*::raw\b"
            compare_code "$(dirname "$record")/src/methods.rs" "methods/$source"
        fi
    done
}
