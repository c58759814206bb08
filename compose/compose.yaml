# The service with PostgreSQL and MySQL; the profiles sqlserver and oracle add those engines.
# docs/deployment.md lists the variables, which may stand in a .env file in this folder.
name: sqlsandbox

x-confined: &confined
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  pids_limit: 2048
  logging:
    driver: json-file
    options: {max-size: 10m}

x-engine: &engine
  <<: *confined
  restart: unless-stopped
  networks: [engines]
  # Older daemons pass an internal network's DNS queries on to the machine's resolver.
  dns: [127.0.0.1]
  mem_limit: ${ENGINE_MEMORY:-4g}
  shm_size: 1g

# What an entry point needs to hand the data folder to its server's user, and become that user.
x-step-down: &step-down [CHOWN, DAC_OVERRIDE, FOWNER, SETGID, SETUID]

x-patience: &patience {interval: 2s, timeout: 10s, retries: 5, start_period: 10m}

x-service-image: &service-image
  image: ${SERVICE_IMAGE:-sqlsandbox/service}
  pull_policy: never
  build:
    context: ..
    args:
      BASE_IMAGE: ${BASE_IMAGE:-python:3.12-slim-bookworm}

services:
  sqlsandbox:
    <<: [*confined, *service-image]
    restart: unless-stopped
    init: true
    read_only: true
    stop_grace_period: 30s
    networks: [default, engines]
    ports: ["${PUBLISH:-127.0.0.1:8000}:8000"]
    volumes:
      - home:/var/lib/sqlsandbox
      - /tmp
      - ${SQLSANDBOX_DATA:-/dev/null}:/data:ro
    environment:
      SQLSANDBOX_API_KEY: ${SQLSANDBOX_API_KEY:?set it to a long random text}
      SQLSANDBOX_ALLOWED_HOSTS:
      SQLSANDBOX_WORKERS:
      SQLSANDBOX_DATA: ${SQLSANDBOX_DATA:+/data}
      SQLSANDBOX_RUNTIME: external
      # Nobody outside can own a name under .invalid, so a password meant for an engine that is
      # not running never goes to some other machine of that name.
      SQLSANDBOX_POSTGRESQL_DSN: postgresql://postgres:${ENGINE_PASSWORD:?set it to 12 to 30 random letters and digits, with both cases}@postgresql.invalid:5432/postgres
      SQLSANDBOX_POSTGRESQL_EXCLUSIVE: "true"
      SQLSANDBOX_MYSQL_DSN: mysql://root:${ENGINE_PASSWORD}@mysql.invalid:3306?ssl_disabled=true
      SQLSANDBOX_MYSQL_EXCLUSIVE: "true"
      SQLSANDBOX_SQLSERVER_DSN: sqlserver://sa:${ENGINE_PASSWORD}@sqlserver.invalid:1433/master?TrustServerCertificate=yes
      SQLSANDBOX_SQLSERVER_EXCLUSIVE: "true"
      SQLSANDBOX_ORACLE_DSN: oracle://sys:${ENGINE_PASSWORD}@oracle.invalid:1521/FREE
      SQLSANDBOX_ORACLE_EXCLUSIVE: "true"
    depends_on:
      postgresql: {condition: service_healthy}
      mysql: {condition: service_healthy}
      sqlserver: {condition: service_healthy, required: false}
      oracle: {condition: service_healthy, required: false}

  postgresql:
    <<: *engine
    image: ${SQLSANDBOX_POSTGRESQL_IMAGE:-postgres:14.12}
    cap_add: *step-down
    networks:
      engines: {aliases: [postgresql.invalid]}
    volumes: [postgresql:/var/lib/postgresql/data]
    # Every database here can be built again, and autovacuum would change plan costs.
    command: >-
      postgres
      -c fsync=off
      -c full_page_writes=off
      -c wal_level=minimal
      -c max_wal_senders=0
      -c autovacuum=off
      -c max_parallel_workers=0
      -c max_connections=300
      -c log_min_messages=fatal
      -c log_min_error_statement=panic
      -c log_checkpoints=off
    environment:
      POSTGRES_PASSWORD: ${ENGINE_PASSWORD}
      # From version 18 the image has another default, and refuses a volume at this place.
      PGDATA: /var/lib/postgresql/data
    healthcheck:
      <<: *patience
      # Over TCP, because the server that sets up the data folder listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]

  mysql:
    <<: *engine
    image: ${SQLSANDBOX_MYSQL_IMAGE:-mysql:8.4.0}
    cap_add: *step-down
    networks:
      engines: {aliases: [mysql.invalid]}
    volumes: [mysql:/var/lib/mysql]
    command:
      - mysqld
      - --character-set-server=utf8mb4
      - --collation-server=utf8mb4_0900_ai_ci
      - --default-time-zone=+00:00
      - --skip-log-bin
      - --innodb-flush-log-at-trx-commit=0
      - --innodb-flush-method=nosync
      - --innodb-doublewrite=OFF
      - --innodb-use-native-aio=OFF
      - --innodb-buffer-pool-dump-at-shutdown=OFF
      - --event-scheduler=OFF
      - --innodb-stats-auto-recalc=OFF
      - --innodb-stats-persistent-sample-pages=4096
      - --performance-schema=OFF
      - --mysqlx=OFF
      - --auto-generate-certs=OFF
      - --innodb-log-buffer-size=8M
      - --max-connections=500
      - --global-connection-memory-tracking=ON
    environment:
      MYSQL_ROOT_PASSWORD: ${ENGINE_PASSWORD}
    healthcheck:
      <<: *patience
      test: [CMD, mysqladmin, ping, --host, 127.0.0.1, --silent]

  # SQL Server takes any value of ACCEPT_EULA for a yes, so the setting is read here first.
  sqlserver-licence:
    <<: [*confined, *service-image]
    profiles: [sqlserver]
    network_mode: none
    healthcheck: {disable: true}
    environment:
      SQLSANDBOX_SQLSERVER_ACCEPT_EULA:
    entrypoint:
      - python3
      - -c
      - |
        from sandbox.settings import Settings
        if not Settings().engine("sqlserver").accept_eula:
            exit("Read SQL Server's licence, then set SQLSANDBOX_SQLSERVER_ACCEPT_EULA=true.")

  sqlserver:
    <<: *engine
    profiles: [sqlserver]
    image: ${SQLSANDBOX_SQLSERVER_IMAGE:-mcr.microsoft.com/mssql/server:2022-latest}
    cap_add: [NET_BIND_SERVICE]
    networks:
      engines: {aliases: [sqlserver.invalid]}
    volumes: [sqlserver:/var/opt/mssql]
    environment:
      ACCEPT_EULA: ${SQLSANDBOX_SQLSERVER_ACCEPT_EULA:+Y}
      MSSQL_SA_PASSWORD: ${ENGINE_PASSWORD}
    depends_on:
      sqlserver-licence: {condition: service_completed_successfully}
    healthcheck:
      <<: *patience
      # The tools' folder differs from one release of the image to the next.
      test:
        - CMD-SHELL
        - SQLCMDPASSWORD=$$MSSQL_SA_PASSWORD $$(ls /opt/mssql-tools*/bin/sqlcmd | head -n 1) -C -b -U sa -Q "SELECT 1"

  oracle:
    <<: *engine
    profiles: [oracle]
    image: ${SQLSANDBOX_ORACLE_IMAGE:-gvenzl/oracle-free:23-slim}
    networks:
      engines: {aliases: [oracle.invalid]}
    environment:
      ORACLE_PASSWORD: ${ENGINE_PASSWORD}
    healthcheck:
      <<: *patience
      test: [CMD, healthcheck.sh]

networks:
  engines:
    internal: true

volumes:
  home:
  postgresql:
  mysql:
  sqlserver:
