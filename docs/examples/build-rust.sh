#!/bin/sh
# Builds a Rust program through Hedra: build-rust.sh SOURCE OUTPUT. $HEDRA holds more flags for hedra-cc,
# and $CPU the target (default: native).
set -e

# The program's own code, optimised but neither vectorised nor unrolled.
rustc --edition 2024 --emit=llvm-ir "$1" -o "$2.ll" \
    -C opt-level=3 -C target-cpu="${CPU:-native}" -C codegen-units=1 -C debuginfo=line-tables-only \
    -C no-vectorize-loops -C no-vectorize-slp \
    -C llvm-args='-unroll-runtime=false -unroll-threshold=0 -unroll-allow-peeling=false'

# The standard library and its allocator, as an empty crate brings them.
rustc --crate-type=staticlib --crate-name=empty /dev/null -o "$2.a"

# shellcheck disable=SC2086 # $HEDRA is a list of words.
hedra-cc -O3 -march="${CPU:-native}" -Wno-override-module $HEDRA "$2.ll" "$2.a" -Wl,--gc-sections -lm -o "$2"
