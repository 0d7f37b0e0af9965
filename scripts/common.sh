# Sourced by the other scripts, which run from the project's root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/redismon

say() { echo "$*" >&2; }
die() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

# apt_install PACKAGE...: only for packages that bring no service with them.
apt_install() {
    have apt-get || return 1
    sudo=
    if [ "$(id -u)" != 0 ]; then
        have sudo || return 1
        sudo=sudo
    fi
    say "Installing Debian's $*"
    $sudo apt-get -qq update &&
        $sudo env DEBIAN_FRONTEND=noninteractive \
            apt-get -qq install -y --no-install-recommends "$@" >/dev/null
}

# conda_install DIRECTORY PACKAGE
conda_install() {
    have micromamba || return 1
    say "Installing conda-forge's $2 into $1"
    micromamba create -q -y -p "$1" --override-channels -c conda-forge "$2" >&2
}
