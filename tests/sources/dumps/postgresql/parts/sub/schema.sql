CREATE TABLE place (id int, name text);
\ir more.sql
