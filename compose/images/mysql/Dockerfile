# Built by ../build.sh, which puts conda-forge's MySQL in engine/.
ARG BASE_IMAGE=sqlsandbox/base:bookworm
FROM ${BASE_IMAGE}
COPY engine /opt/engine
COPY common.sh entrypoint.sh /usr/local/lib/engine/
COPY my.cnf /etc/my.cnf
ENV PATH=/opt/engine/bin:$PATH
RUN groupadd --gid 999 mysql \
    && useradd --uid 999 --gid 999 --home-dir /var/lib/mysql mysql \
    && install -d -o mysql -g mysql /var/lib/mysql /var/run/mysqld \
    && install -d -o mysql -g mysql -m 750 /var/lib/mysql-files \
    && mkdir -p /docker-entrypoint-initdb.d /etc/mysql/conf.d
VOLUME /var/lib/mysql
EXPOSE 3306
ENTRYPOINT ["bash", "/usr/local/lib/engine/entrypoint.sh"]
CMD ["mysqld"]
