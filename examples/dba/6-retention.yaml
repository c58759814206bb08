# Without now, this task would have another answer every day. Its rows lie on both sides of the
# limit, so that 89 days and 91 days both fail.
id: retention
dialect: mysql
now: 2024-06-01T00:00:00Z
question: Delete the logins that are more than 90 days old, except those on legal hold.
db_sql: |
  CREATE TABLE login (id INT PRIMARY KEY, seen_at DATETIME NOT NULL, on_hold BOOL NOT NULL);
  INSERT INTO login VALUES
    (1, '2023-11-20 08:00:00', FALSE),
    (2, '2023-12-05 09:30:00', TRUE),
    (3, '2024-03-02 23:59:59', FALSE),
    (4, '2024-03-03 00:00:00', FALSE),
    (5, '2024-05-31 17:45:00', FALSE);
gold_sql: DELETE FROM login WHERE seen_at < NOW() - INTERVAL 90 DAY AND NOT on_hold
checks:
  - sql: SELECT id FROM login
    rows: [[2], [4], [5]]
right_answers:
  - DELETE FROM login WHERE on_hold = 0 AND DATEDIFF(CURDATE(), seen_at) > 90
wrong_answers:
  - DELETE FROM login WHERE seen_at < NOW() - INTERVAL 3 MONTH AND NOT on_hold
