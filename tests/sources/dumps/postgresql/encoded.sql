SET client_encoding = 'SJIS';
CREATE TABLE t (word text);
INSERT INTO t VALUES (E'Х\');
COPY t FROM stdin;
Г\
\.
\encoding WIN1251
INSERT INTO t VALUES ('ћир');
