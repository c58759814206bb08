# Built by ../build.sh, which puts conda-forge's PostgreSQL in engine/.
ARG BASE_IMAGE=sqlsandbox/base:bookworm
FROM ${BASE_IMAGE}
COPY engine /opt/engine
COPY common.sh entrypoint.sh /usr/local/lib/engine/
ENV PATH=/opt/engine/bin:$PATH LANG=en_US.utf8 PGDATA=/var/lib/postgresql/data
RUN groupadd --gid 999 postgres \
    && useradd --uid 999 --gid 999 --home-dir /var/lib/postgresql postgres \
    && install -d -o postgres -g postgres /var/lib/postgresql "$PGDATA" \
    && mkdir /docker-entrypoint-initdb.d
VOLUME /var/lib/postgresql/data
EXPOSE 5432
STOPSIGNAL SIGINT
ENTRYPOINT ["bash", "/usr/local/lib/engine/entrypoint.sh"]
CMD ["postgres"]
