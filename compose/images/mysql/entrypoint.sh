# shellcheck shell=bash
# Takes the variables and arguments that the official mysql image documents.
set -eo pipefail
# shellcheck source=compose/images/common.sh
source "$(dirname "$0")/common.sh"

data=/var/lib/mysql
socket=/var/run/mysqld/mysqld.sock

text() {
    local escaped=${1//\\/\\\\}
    echo "'${escaped//\'/\'\'}'"
}

first_statements() {
    local root database="\`${MYSQL_DATABASE//\`/\`\`}\`"
    root="root@$(text "${MYSQL_ROOT_HOST:-%}")"
    echo "SET sql_log_bin = 0;"
    [ -n "$MYSQL_INITDB_SKIP_TZINFO" ] || mysql_tzinfo_to_sql /usr/share/zoneinfo 2>/dev/null
    echo "ALTER USER root@localhost IDENTIFIED BY $(text "$MYSQL_ROOT_PASSWORD");"
    echo "CREATE USER IF NOT EXISTS $root IDENTIFIED BY $(text "$MYSQL_ROOT_PASSWORD");"
    echo "GRANT ALL ON *.* TO $root WITH GRANT OPTION;"
    [ -z "$MYSQL_DATABASE" ] || echo "CREATE DATABASE IF NOT EXISTS $database;"
    if [ -n "$MYSQL_USER" ] && [ -n "$MYSQL_PASSWORD" ]; then
        echo "CREATE USER $(text "$MYSQL_USER") IDENTIFIED BY $(text "$MYSQL_PASSWORD");"
        [ -z "$MYSQL_DATABASE" ] || echo "GRANT ALL ON ${database//_/\\_}.* TO $(text "$MYSQL_USER");"
    fi
}

as_root() {
    MYSQL_PWD=$MYSQL_ROOT_PASSWORD "$1" --user root --socket "$socket" "${@:2}"
}

initialize() {
    if [ -n "$MYSQL_RANDOM_ROOT_PASSWORD" ]; then
        MYSQL_ROOT_PASSWORD=$(head -c 24 /dev/urandom | base64)
        echo "GENERATED ROOT PASSWORD: $MYSQL_ROOT_PASSWORD"
    fi
    [ -n "$MYSQL_ROOT_PASSWORD$MYSQL_ALLOW_EMPTY_PASSWORD" ] || fail "Set MYSQL_ROOT_PASSWORD for the first start."
    "$@" --initialize-insecure --default-time-zone=SYSTEM

    # Only on the socket, so that nobody outside sees a half-made database.
    "$@" --daemonize --skip-networking --default-time-zone=SYSTEM --socket="$socket"
    first_statements | mysql --user root --socket "$socket" mysql
    run_init_scripts as_root mysql ${MYSQL_DATABASE:+"$MYSQL_DATABASE"}
    as_root mysqladmin shutdown
}

[[ $1 != -* ]] || set -- mysqld "$@"
if [ "$1" = mysqld ] && [[ ! " $* " =~ \ (-V|--version|--help)\  ]]; then
    read_secrets MYSQL_ROOT_PASSWORD MYSQL_ROOT_HOST MYSQL_DATABASE MYSQL_USER MYSQL_PASSWORD
    if [ "$(id -u)" = 0 ]; then
        hand_over mysql "$data" "$(dirname "$socket")"
        become mysql bash "$0" "$@"
    fi
    [ -d "$data/mysql" ] || initialize "$@"
fi
exec "$@"
