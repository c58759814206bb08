#!/usr/bin/env bash
# Gets the engines that the tests need, and writes where they are to the file $1.
set -euo pipefail
settings=$1
# Engines do not run as root, and so cannot be kept in root's home.
if [ "$(id -u)" = 0 ]; then shelf=/opt/sqlsandbox-engines; else shelf=$PWD/.venv/engines; fi
: >"$settings"

found() {
    # shellcheck source=/dev/null
    (. "$settings" && COLUMNS=500 .venv/bin/sqlsandbox doctor --runtime local | grep -q "^ *$1  *ok")
}

from_conda() {
    local variable=$1 folder=$shelf/$2 program=$3
    shift 3
    if [ ! -x "$folder/bin/$program" ]; then
        echo "Installing $* from conda-forge into $folder"
        micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$folder" "$@"
    fi
    echo "export $variable='$folder/bin'" >>"$settings"
}

if ! found PostgreSQL; then
    if command -v micromamba >/dev/null; then
        from_conda SQLSANDBOX_POSTGRESQL_BIN postgresql postgres postgresql=14.12
    elif command -v apt-get >/dev/null; then
        echo "Installing the package postgresql with apt-get"
        as_root=$([ "$(id -u)" = 0 ] || echo sudo)
        $as_root apt-get update --quiet && $as_root apt-get install --yes postgresql
    elif command -v brew >/dev/null; then
        echo "Installing postgresql@14 with Homebrew"
        brew install postgresql@14
    else
        echo "There is no PostgreSQL, so its tests will be skipped. Install it, or micromamba."
    fi
fi

if ! found MySQL; then
    if command -v micromamba >/dev/null; then
        from_conda SQLSANDBOX_MYSQL_BIN mysql mysqld mysql-server=8.4.0 mysql-client=8.4.0
    else
        echo "There is no MySQL, so its tests will be skipped. Install MySQL 8.4, or micromamba."
    fi
fi
