"""How a MySQL server is started."""

import signal

from dialects.host import Address, Image, Layout, Program, Recipe

_ARGUMENTS = (
    # As in the official image; some builds have other defaults.
    "--character-set-server=utf8mb4",
    "--collation-server=utf8mb4_0900_ai_ci",
    "--default-time-zone=+00:00",
    # Every database here can be built again, so nothing needs to survive a power cut.
    "--skip-log-bin",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-flush-method=nosync",
    "--innodb-doublewrite=OFF",
    "--innodb-use-native-aio=OFF",
    "--innodb-buffer-pool-dump-at-shutdown=OFF",
    # These would change a copy, or a plan's cost, behind a task's back.
    "--event-scheduler=OFF",
    "--innodb-stats-auto-recalc=OFF",
    # The usual 20 random pages give each build of a template other statistics, and other plans.
    "--innodb-stats-persistent-sample-pages=4096",
    # Several servers run at once, so each is small.
    "--performance-schema=OFF",
    "--mysqlx=OFF",
    "--auto-generate-certs=OFF",
    "--innodb-log-buffer-size=8M",
    "--max-connections=500",
    "--global-connection-memory-tracking=ON",
)


def _probe(address: Address) -> None:
    from dialects.mysql.link import Link

    Link(address, patience_s=30).close()


def _own(layout: Layout) -> list[str]:
    places = (f"--datadir={layout.data}", f"--tmpdir={layout.run}", "--secure-file-priv=NULL")
    return ["mysqld", "--no-defaults", *places]


def _initialize(layout: Layout) -> list[str]:
    # The time zone tables do not exist yet, and the other plugins are not loaded.
    quick = [
        each for each in _ARGUMENTS if each.startswith(("--innodb", "--c", "--auto", "--perf"))
    ]
    return [*_own(layout), "--initialize-insecure", *quick]


def _serve(layout: Layout) -> list[str]:
    socket = f"--socket={layout.run / 'mysql.sock'}"
    start = (f"--init-file={layout.run / 'start.sql'}", f"--pid-file={layout.run / 'pid'}")
    return [*_own(layout), socket, "--skip-networking", *start, *_ARGUMENTS]


RECIPE = Recipe(
    admin_user="root",
    probe=_probe,
    version="8.4.0",
    program=Program(
        binary="mysqld",
        usual_folders=(
            "/usr/sbin",
            "/usr/local/mysql/bin",
            "/opt/homebrew/opt/mysql*/bin",
            "/usr/local/opt/mysql*/bin",
        ),
        packages=("mysql-server", "mysql-client"),
        initialize=_initialize,
        serve=_serve,
        socket_name="mysql.sock",
        files=lambda layout: {
            "start.sql": f"ALTER USER root@localhost IDENTIFIED BY '{layout.password}';\n"
        },
        accepts=lambda version: "mariadb" not in version.lower(),
        stop_signal=signal.SIGKILL,  # Its own shutdown waits on timers, for up to two seconds.
        starts_alike=True,
    ),
    image=Image(
        name="mysql:{version}",
        port=3306,
        data_path="/var/lib/mysql",
        environment=lambda password: {"MYSQL_ROOT_PASSWORD": password},
        arguments=("mysqld", *_ARGUMENTS),
        tool_user="mysql",
        capabilities=("CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID"),
        start_timeout_s=300,
    ),
)
