# No tests: the answer must leave the rows and the schema as the gold does.
id: backfill
dialect: postgresql
question: >
  Give each invoice a column total, numeric(10,2) NOT NULL with no default, that holds the sum of
  quantity times price over its lines. An invoice with no lines has the total 0.
db_sql: |
  CREATE TABLE invoice (id integer PRIMARY KEY, customer text NOT NULL);
  CREATE TABLE line (
    invoice_id integer NOT NULL REFERENCES invoice,
    quantity integer NOT NULL,
    price numeric(10,2) NOT NULL
  );
  INSERT INTO invoice VALUES (1, 'Corner Cafe'), (2, 'Harbour Hotel'), (3, 'Night Market');
  INSERT INTO line VALUES (1, 2, 4.50), (1, 2, 4.50), (2, 1, 19.99), (2, 3, 0.25);
gold_sql: |
  ALTER TABLE invoice ADD total numeric(10,2);
  UPDATE invoice SET total =
    (SELECT coalesce(sum(quantity * price), 0) FROM line WHERE invoice_id = invoice.id);
  ALTER TABLE invoice ALTER total SET NOT NULL;
right_answers:
  - |
    ALTER TABLE invoice ADD total decimal(10,2) NOT NULL DEFAULT 0;
    UPDATE invoice SET total = sums.total
    FROM (SELECT invoice_id, sum(quantity * price) AS total FROM line GROUP BY 1) sums
    WHERE sums.invoice_id = invoice.id;
    ALTER TABLE invoice ALTER total DROP DEFAULT;
wrong_answers:
  - |
    -- It forgets NOT NULL.
    ALTER TABLE invoice ADD total numeric(10,2);
    UPDATE invoice SET total =
      (SELECT coalesce(sum(quantity * price), 0) FROM line WHERE invoice_id = invoice.id);
