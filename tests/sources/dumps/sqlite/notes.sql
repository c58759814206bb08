CREATE TABLE note (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT, raw BLOB, size REAL);
CREATE TABLE "odd; name" (a, b, PRIMARY KEY (a)) WITHOUT ROWID;
CREATE TABLE seen (id REFERENCES note);
CREATE INDEX by_body ON note (body);
CREATE VIEW bodies AS SELECT body FROM note;
CREATE TRIGGER noted AFTER INSERT ON note BEGIN
INSERT INTO seen VALUES (NEW.id);
END;
CREATE VIRTUAL TABLE words USING fts5(body);
INSERT INTO note VALUES (1, 'two
lines;
.quit', x'00ff', 9e999);
INSERT INTO note VALUES (7, 'it''s é -- /*', NULL, -0.1);
INSERT INTO "odd; name" VALUES (1, 'a' || char(13, 10));
INSERT INTO words VALUES ('some words');
BEGIN;
INSERT INTO note VALUES (8, 'undone', NULL, NULL);
INSERT INTO note VALUES (9, 'undone', NULL, NULL);
ROLLBACK;
ANALYZE;
