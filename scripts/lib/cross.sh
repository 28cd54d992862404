# shellcheck shell=bash
# Builds for other targets, with Rust's standard library from its sources and zig for C and linking.

# Usage: cross RUST_TARGET ZIG_TARGET COMMAND [OPTION...]
# Runs a command of cargo's for a target, in "$CARGO_TARGET_DIR/targets/target".
cross() {
    local work="$CARGO_TARGET_DIR/targets" version zig
    version="$(rustc --version | cut -d ' ' -f 2)"
    zig=("$(toolchain_folder)"/zig-*/ziglang/zig)
    [[ -d "$work/$version" ]] ||
        micromamba create --yes --quiet --override-channels -c conda-forge -p "$work/$version" --no-deps "rust-src=$version" >&2
    # zig knows neither Rust's name for a target, nor the objects and libraries of rustup's musl.
    cat >"$work/cc-$2" <<END
#!/usr/bin/env bash
args=()
for arg; do
    case "\$arg" in
        --target=* | -nostartfiles | *crt*.o | -lc | -nodefaultlibs | *--fix-cortex-a53*) ;;
        *) args+=("\$arg") ;;
    esac
done
exec "${zig[0]}" cc -target $2 -fno-sanitize=all "\${args[@]}"
END
    chmod +x "$work/cc-$2"
    RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT="$work/$version/lib/rustlib/src/rust/library" \
        ZIG_GLOBAL_CACHE_DIR="$work/zig" TARGET_CC="$work/cc-$2" \
        cargo "$3" -Zbuild-std --target "$1" --target-dir "$work/target" \
        --config "target.$1.linker='$work/cc-$2'" --config "target.$1.rustflags=['-Clink-self-contained=no']" "${@:4}"
}
