# shellcheck shell=bash
# Takes the variables and arguments that the official postgres image documents.
set -eo pipefail
# shellcheck source=compose/images/common.sh
source "$(dirname "$0")/common.sh"

sql() {
    PGPASSWORD=$POSTGRES_PASSWORD psql --no-psqlrc --set ON_ERROR_STOP=1 --username "$POSTGRES_USER" "$@"
}

initialize() {
    local method=${POSTGRES_HOST_AUTH_METHOD:-scram-sha-256} options
    [ -n "$POSTGRES_PASSWORD" ] || [ "$method" = trust ] || fail "Set POSTGRES_PASSWORD for the first start."
    mapfile -t options < <(xargs --no-run-if-empty printf '%s\n' <<<"$POSTGRES_INITDB_ARGS")
    initdb --username "$POSTGRES_USER" --pwfile <(printf '%s\n' "$POSTGRES_PASSWORD") \
        ${POSTGRES_INITDB_WALDIR:+--waldir "$POSTGRES_INITDB_WALDIR"} "${options[@]}"
    echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
    echo "host all all all $method" >>"$PGDATA/pg_hba.conf"

    # Only on the socket, so that nobody outside sees a half-made database.
    pg_ctl start --wait --options "$(printf '%q ' "${@:2}" -c listen_addresses= -p 5432)"
    if [ "$POSTGRES_DB" != postgres ]; then
        sql --dbname postgres --set name="$POSTGRES_DB" <<<'CREATE DATABASE :"name"'
    fi
    run_init_scripts sql --dbname "$POSTGRES_DB"
    pg_ctl stop --wait --mode fast
}

[[ $1 != -* ]] || set -- postgres "$@"
if [ "$1" = postgres ] && [[ ! $2 =~ ^(-V|--version|--help)$ ]]; then
    read_secrets POSTGRES_PASSWORD POSTGRES_USER POSTGRES_DB POSTGRES_INITDB_ARGS
    export POSTGRES_USER=${POSTGRES_USER:-postgres}
    export POSTGRES_DB=${POSTGRES_DB:-$POSTGRES_USER}
    if [ "$(id -u)" = 0 ]; then
        hand_over postgres "$PGDATA" ${POSTGRES_INITDB_WALDIR:+"$POSTGRES_INITDB_WALDIR"}
        HOME=/var/lib/postgresql become postgres bash "$0" "$@"
    fi
    [ -s "$PGDATA/PG_VERSION" ] || initialize "$@"
fi
exec "$@"
