# shellcheck shell=bash
# What the other scripts need on a fresh machine. They source this file from the project's root.

export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}"

have() {
    command -v "$1" > /dev/null
}

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# Runs a command as root if that takes no password, and otherwise prints it for the user to run.
as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif sudo -n true 2> /dev/null; then
        sudo "$@"
    else
        fail "This step needs root. Run it, and then this script again:" "    sudo $*"
    fi
}

apt_has() {
    have apt-get || return 1
    [ "$(id -u)" != 0 ] || apt-get update -qq || true
    [ -n "$(apt-cache show "$1" 2> /dev/null)" ]
}

# Installs the Debian package $2, or else $1, unless the command $1 is there.
require_tool() {
    local package="${2:-$1}"
    have "$1" || { apt_has "$package" && as_root apt-get install -y --no-install-recommends "$package"; } ||
        fail "Install $package."
}

require_packages() {
    dpkg --status "$@" &> /dev/null || { apt_has "$1" && as_root apt-get install -y --no-install-recommends "$@"; } ||
        fail "Install these Debian packages: $*"
}

require_rust() {
    have cargo || PATH="$PATH:$HOME/.cargo/bin"
    have cargo || fail "Dewar is built with Rust 1.95 or later. Install it with rustup, and run this script again."
    have cc || fail "Rust links with a C compiler. Install gcc, and run this script again."
}

install_jdk() {
    # Dewar looks for a JDK in this conda prefix.
    local prefix="${XDG_DATA_HOME:-$HOME/.local/share}/dewar/jdk" conda
    local create=(create --yes --prefix "$prefix" --override-channels --channel conda-forge openjdk=25)
    for conda in micromamba mamba conda; do
        if have "$conda" && "$conda" "${create[@]}"; then
            return
        fi
    done
    if apt_has openjdk-25-jdk-headless; then
        as_root apt-get install -y openjdk-25-jdk-headless
    elif have dnf; then
        as_root dnf install -y java-25-openjdk-devel
    elif have zypper; then
        as_root zypper --non-interactive install java-25-openjdk-devel
    else
        fail "No package manager here has a JDK 25. Set DEWAR_JDK to one, or install micromamba and run:" \
            "    micromamba ${create[*]}"
    fi
}

# Asks the executable $1 for its JDK, installs one if there is none, and exports the answer as DEWAR_JDK.
require_jdk() {
    if [ -z "${DEWAR_JDK:-}" ] && ! "$1" --jdk-home &> /dev/null; then
        echo "No JDK 25 was found, so one will be installed." >&2
        install_jdk >&2
    fi
    DEWAR_JDK=$("$1" --jdk-home)
    export DEWAR_JDK
    [ -x "$DEWAR_JDK/bin/javac" ] || fail "$DEWAR_JDK has no javac. Install the whole JDK 25, or set DEWAR_JDK to one."
}

# Builds the executable and its tests, optimized enough to run Java programs, and finds the JDK.
prepare_tests() {
    require_rust
    cargo build --profile quick --package dewar --package dewar-libjvm --package dewar-jvmci --lib --bins --tests
    require_jdk "$CARGO_TARGET_DIR/quick/dewar"
}
