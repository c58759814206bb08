# shellcheck shell=bash
# What the engines' entry points share.

fail() {
    echo "$*" >&2
    exit 1
}

# NAME_FILE may stand in for NAME, as Docker's secrets need.
read_secrets() {
    local name file
    for name; do
        file=${name}_FILE
        [ -n "${!file:-}" ] || continue
        [ -z "${!name:-}" ] || fail "Set $name or $file, not both."
        export "$name=$(<"${!file}")"
        unset "$file"
    done
}

# Arguments: a user, then folders that must be that user's.
hand_over() {
    mkdir -p "${@:2}"
    find "${@:2}" ! -user "$1" -exec chown --no-dereference "$1" {} +
}

# Arguments: a user, then the command that replaces this shell.
become() {
    exec setpriv --reuid "$1" --regid "$1" --init-groups -- "${@:2}"
}

# Arguments: the client, which reads SQL from its input.
run_init_scripts() {
    local script
    for script in /docker-entrypoint-initdb.d/*; do
        # shellcheck disable=SC1090  # the user's own script
        case $script in
            *.sql) "$@" <"$script" ;;
            *.sql.gz) gzip -dc "$script" | "$@" ;;
            *.sh) if [ -x "$script" ]; then "$script"; else source "$script"; fi ;;
        esac
    done
}
