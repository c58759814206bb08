.read schema.sql
.headers on
UPDATE t SET n = n + 1;
.quit
DROP TABLE t;
