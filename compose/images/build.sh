#!/usr/bin/env bash
# Builds the images for a site that reaches package mirrors but no image registry.
# Usage: build.sh [base|postgres|mysql]...   An image that is up to date is skipped.
# All downloads happen on this machine, with its own apt and conda configuration.
set -euo pipefail
umask 022

here=$(cd "$(dirname "$0")" && pwd)
suite=bookworm
base=sqlsandbox/base:$suite
base_packages=ca-certificates,locales,netbase,python3,python3-venv,tzdata
work=$(mktemp -d "${TMPDIR:-/var/tmp}/sqlsandbox-images.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT

fail() {
    echo "make images: $*" >&2
    exit 1
}

# Keeps a step quiet unless it fails.
quietly() {
    "$@" >"$work/log" 2>&1 || { tail -n 30 "$work/log" >&2; fail "$1 failed"; }
}

up_to_date() {
    local built
    built=$(docker image inspect --format '{{index .Config.Labels "sqlsandbox.recipe"}}' "$1" 2>/dev/null) || true
    [ "$built" = "$2" ] && echo "$1 is up to date"
}

digest() {
    sha256sum | cut -c1-16
}

debian_mirror() {
    # shellcheck disable=SC2016  # apt's own placeholder
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | grep -m1 '^http' || true
}

build_base() {
    local recipe root=$work/base mirror=${DEBIAN_MIRROR:-$(debian_mirror)}
    recipe=$(echo "$suite $base_packages" | digest)
    up_to_date "$base" "$recipe" && return
    command -v debootstrap >/dev/null || fail "install debootstrap"
    [ "$(id -u)" = 0 ] || fail "debootstrap needs root; run this with sudo"
    echo "Building $base"
    quietly debootstrap --variant=minbase --include="$base_packages" "$suite" "$root" ${mirror:+"$mirror"}
    quietly chroot "$root" localedef -i en_US -f UTF-8 en_US.UTF-8
    rm -rf "$root"/var/cache/apt/{*.bin,archives/*.deb} "$root"/var/lib/apt/lists/*_* \
        "$root"/usr/share/{i18n,info,locale,man}/*
    tar -C "$root" -c . | docker import \
        --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
        --change 'CMD ["bash"]' --change "LABEL sqlsandbox.recipe=$recipe" - "$base" >/dev/null
}

# Arguments: the engine's folder here, its version, and the conda-forge packages at that version.
build_engine() {
    local name=$1 version=$2 recipe context=$work/$1
    local image=sqlsandbox/$name:$version packages=("${@:3}")
    recipe=$({ docker image inspect --format '{{.Id}}' "$base"; echo "$@"; cat "$here/$name"/* "$here/common.sh"; } | digest)
    up_to_date "$image" "$recipe" && return
    command -v micromamba >/dev/null || fail "install micromamba, which fetches $name from conda-forge"
    echo "Building $image"
    cp -r "$here/$name" "$context"
    cp "$here/common.sh" "$context"
    quietly micromamba create --yes --override-channels --channel conda-forge \
        --prefix "$context/engine" --relocate-prefix /opt/engine "${packages[@]/%/=$version}"
    rm -rf "$context"/engine/{conda-meta,include,lib/*.a,share/{doc,info,man}}
    quietly docker build --network none --force-rm --build-arg "BASE_IMAGE=$base" \
        --label "sqlsandbox.recipe=$recipe" --tag "$image" "$context"
}

docker version >/dev/null 2>&1 || fail "no Docker daemon answers"
[ $# -gt 0 ] || set -- postgres mysql
build_base
for target; do
    case $target in
        base) ;;
        postgres) build_engine postgres "${SQLSANDBOX_POSTGRESQL_VERSION:-14.12}" postgresql ;;
        mysql) build_engine mysql "${SQLSANDBOX_MYSQL_VERSION:-8.4.0}" mysql-server mysql-client ;;
        *) fail "$target is not one of base, postgres, mysql" ;;
    esac
done
