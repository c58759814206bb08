# Any Debian image with Python 3.11 or later and its venv module; `make images` builds one.
ARG BASE_IMAGE=python:3.12-slim-bookworm

FROM ${BASE_IMAGE} AS build
ARG EXTRAS=duckdb,oracle,parquet,sqlserver
# For a site with a package mirror of its own: its address, and its authority's PEM text.
ARG PIP_INDEX_URL
ARG CA_CERTIFICATES
ENV PATH=/opt/sqlsandbox/bin:$PATH PIP_CERT=/tmp/authorities.pem \
    PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN { cat /etc/ssl/certs/ca-certificates.crt; echo "$CA_CERTIFICATES"; } >"$PIP_CERT" \
    && python3 -m venv /opt/sqlsandbox
WORKDIR /source
# The dependencies first, so that a change of the source does not fetch them again.
COPY pyproject.toml constraints.txt ./
RUN python3 -c 'import sys, tomllib; \
project = tomllib.load(sys.stdin.buffer)["project"]; \
extras = [project["optional-dependencies"][name] for name in sys.argv[1].split(",") if name]; \
print(*sum(extras, project["dependencies"]), sep="\n")' "$EXTRAS" <pyproject.toml >requirements.txt \
    && pip install --constraint constraints.txt --requirement requirements.txt
COPY . .
RUN pip install --no-deps . && pip check

FROM ${BASE_IMAGE}
# FreeTDS is the ODBC driver for SQL Server.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libodbc2 tdsodbc \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb \
    && useradd --uid 10001 --user-group --home-dir /var/lib/sqlsandbox sqlsandbox \
    && install -d -o sqlsandbox -g sqlsandbox /var/lib/sqlsandbox
COPY --from=build /opt/sqlsandbox /opt/sqlsandbox
ENV PATH=/opt/sqlsandbox/bin:$PATH LANG=C.UTF-8 \
    SQLSANDBOX_HOME=/var/lib/sqlsandbox SQLSANDBOX_HOST=0.0.0.0 SQLSANDBOX_PORT=8000
USER 10001:10001
VOLUME /var/lib/sqlsandbox
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=10s --start-period=60s CMD ["python3", "-I", "-S", "-c", \
    "import http.client, os, sys; link = http.client.HTTPConnection('127.0.0.1', int(os.environ['SQLSANDBOX_PORT'])); link.request('GET', '/healthz'); sys.exit(link.getresponse().status != 200)"]
ENTRYPOINT ["sqlsandbox"]
CMD ["serve"]
