CREATE DATABASE earlier;
CREATE DATABASE later_too;
ALTER DATABASE earlier SET timezone TO 'Asia/Tokyo';
\connect earlier
CREATE SCHEMA only_there;
CREATE TABLE t (n int, at timestamptz);
INSERT INTO t VALUES (1, '2024-01-01');
ALTER DATABASE later SET TIME ZONE 'America/New_York';
\connect -reuse-previous=on "dbname='later'"
CREATE TABLE t (n int, at timestamptz);
INSERT INTO t VALUES (2, '2024-01-01');
\c later_too
CREATE TABLE t (word text);
COPY t FROM stdin;
\c later
\.
\c later
INSERT INTO t VALUES (3, NULL) \g
\q
DROP TABLE t;
