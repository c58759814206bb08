# No tests. A unique index under any name does as well as the gold's constraint.
id: duplicates
dialect: mysql
question: >
  Some addresses are on the mailing list more than once. Keep the row with the lowest id for each
  address, and make sure that it cannot happen again.
db_sql: |
  CREATE TABLE subscriber (id INT PRIMARY KEY, email VARCHAR(100) NOT NULL);
  INSERT INTO subscriber VALUES
    (1, 'sales@example.com'), (2, 'help@example.com'), (3, 'sales@example.com'),
    (4, 'press@example.com'), (5, 'sales@example.com'), (6, 'help@example.com');
issue_sql: ALTER TABLE subscriber ADD UNIQUE (email)
gold_sql: |
  DELETE later FROM subscriber later JOIN subscriber earlier
    ON earlier.email = later.email AND earlier.id < later.id;
  ALTER TABLE subscriber ADD CONSTRAINT one_email UNIQUE (email);
right_answers:
  - |
    DELETE FROM subscriber WHERE id NOT IN
      (SELECT id FROM (SELECT MIN(id) AS id FROM subscriber GROUP BY email) firsts);
    CREATE UNIQUE INDEX by_email ON subscriber (email);
wrong_answers:
  - |
    -- The index is not unique.
    DELETE FROM subscriber WHERE id IN (3, 5, 6);
    CREATE INDEX by_email ON subscriber (email);
