# No tests. MySQL's MODIFY drops whatever it does not repeat, and the catalog shows the loss.
id: widen-column
dialect: mysql
question: Let parcel.status hold up to 40 characters. Change nothing else about it.
db_sql: |
  CREATE TABLE parcel (
    id INT PRIMARY KEY,
    status VARCHAR(10) COLLATE utf8mb4_bin NOT NULL DEFAULT 'new' COMMENT 'Set by the carrier'
  );
  INSERT INTO parcel VALUES (1, 'new'), (2, 'delivered');
issue_sql: ALTER TABLE parcel MODIFY status VARCHAR(40)
gold_sql: |
  ALTER TABLE parcel MODIFY status
    VARCHAR(40) COLLATE utf8mb4_bin NOT NULL DEFAULT 'new' COMMENT 'Set by the carrier'
right_answers:
  - |
    ALTER TABLE parcel CHANGE status status CHARACTER VARYING(40)
      CHARACTER SET utf8mb4 COLLATE utf8mb4_bin DEFAULT 'new' NOT NULL COMMENT 'Set by the carrier'
wrong_answers:
  - |
    -- It loses the collation.
    ALTER TABLE parcel MODIFY status VARCHAR(40) NOT NULL DEFAULT 'new' COMMENT 'Set by the carrier'
