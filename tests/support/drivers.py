"""Each engine's usual driver, given a sandbox's `dsn`."""

import sqlite3
from urllib.parse import parse_qsl, urlsplit

import psycopg
import pymysql

REFUSED = (psycopg.OperationalError, pymysql.OperationalError)


def connect(dialect, dsn, database=None):
    if dialect == "postgresql":
        return psycopg.connect(dsn, dbname=database)
    if dialect == "mysql":
        url = urlsplit(dsn)
        login = {"user": url.username, "password": url.password, **dict(parse_qsl(url.query))}
        return pymysql.connect(
            host=url.hostname, port=url.port or 0, database=database or url.path[1:], **login
        )
    if dialect == "duckdb":
        import duckdb

        return duckdb.connect(dsn)
    return sqlite3.connect(dsn)


def ask(connection, sql):
    """DuckDB's cursor would be another connection."""
    cursor = connection.execute(sql) if hasattr(connection, "execute") else connection.cursor()
    if not hasattr(connection, "execute"):
        cursor.execute(sql)
    return list(cursor.fetchall()) if cursor.description else []


def count(connection, table):
    return ask(connection, f"SELECT COUNT(*) FROM {table}")[0][0]
