CREATE ROLE clerk NOLOGIN;
ALTER DATABASE rental SET timezone TO 'Asia/Kathmandu';
ALTER DATABASE rental SET search_path TO "$user", public, "Back Office";
ALTER DATABASE rental SET datestyle TO 'ISO, DMY';
ALTER DATABASE rental SET app.branch TO 'north side';
CREATE SCHEMA "Back Office";
CREATE EXTENSION citext;
CREATE TYPE rating AS ENUM ('G', 'PG-13');
CREATE DOMAIN year AS integer CHECK (VALUE >= 1901);
CREATE TABLE film (
    id serial PRIMARY KEY, title citext, made year, rated rating DEFAULT 'G', extras text[],
    poster bytea, added timestamptz, twice int GENERATED ALWAYS AS (id * 2) STORED
);
CREATE TABLE "Back Office".loan (film int REFERENCES film ON DELETE CASCADE, note text);
CREATE TABLE empty (n int);
INSERT INTO film (title, made, extras, poster, added) VALUES
    ('Málaga', 2006, '{a,"b c"}', '\x00ff', '2024-02-01 03:00'), (E'two\nlines\\.', NULL, NULL, NULL, NULL);
COPY "Back Office".loan FROM stdin;
1	it's; \\. here
2	\N
\.
SELECT lo_from_bytea(4242, 'large');
CREATE INDEX by_title ON film (title);
CREATE VIEW titles AS SELECT title FROM film;
CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM film;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$;
CREATE TRIGGER touched BEFORE UPDATE ON film FOR EACH ROW EXECUTE FUNCTION touch();
ALTER TABLE film ENABLE ROW LEVEL SECURITY;
ALTER TABLE film FORCE ROW LEVEL SECURITY;
BEGIN;
CREATE POLICY old_only ON film FOR SELECT TO clerk USING (made < 2000);
GRANT SELECT ON film TO clerk;
COMMIT;
