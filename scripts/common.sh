# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

target=${CARGO_TARGET_DIR:-target}
[[ $target == /* ]] || target=$PWD/$target
case $(uname) in
Darwin) module=$target/release/libratelimit.dylib ;;
*) module=$target/release/libratelimit.so ;;
esac
export module

say() { echo "$*" >&2; }
fail() {
    say "error: $*"
    exit 1
}
has() { command -v "$1" >/dev/null; }

# Usage: unpack_with_apt FOLDER PACKAGE...
# Unpacks packages, and what they need that is not installed. It takes no root and runs no script.
unpack_with_apt() {
    local prefix=$1 package
    shift
    local apt=(apt-get -qq -o "Dir::State::Lists=$prefix/lists" -o "Dir::Cache=$prefix/cache"
        -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
    say "Unpacking $* from apt in $prefix."
    mkdir -p "$prefix"/{lists,cache/archives}/partial
    "${apt[@]}" update
    "${apt[@]}" install --download-only --reinstall --no-install-recommends "$@"
    for package in "$prefix"/cache/archives/*.deb; do
        dpkg-deb --extract "$package" "$prefix"
    done
    rm -r "$prefix"/{lists,cache}
} >&2

# The command-line client that came with a server binary.
cli_of() { echo "${1%-server}-cli"; }
