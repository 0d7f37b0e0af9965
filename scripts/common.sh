# Sourced by the other scripts, which run from the project's root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/redismon

say() { echo "$*" >&2; }
die() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

# Waits for any other run that fills the cache. The lock ends with the script. macOS has no flock.
lock_cache() {
    mkdir -p "$cache"
    exec 9>"$cache/lock"
    ! have flock || flock 9
}

# conda_install DIRECTORY PACKAGE
conda_install() {
    have micromamba || return 1
    say "Installing conda-forge's $2 into $1"
    micromamba create -q -y -p "$1" --override-channels -c conda-forge "$2" >&2
}
