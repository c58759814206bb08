# Comparing plans needs Python. Under strict, a cheaper plan counts only with the gold's result.
id: slow-query
dialect: postgresql
profile: strict
efficiency: true
question: >
  This query reads the whole table, although taken_at has an index. Rewrite it so that it gives the
  same result and can use the index.
db_sql: |
  CREATE TABLE reading (id integer PRIMARY KEY, taken_at timestamp NOT NULL, value integer);
  INSERT INTO reading
    SELECT n, timestamp '2024-01-01' + n * interval '30 minutes', n % 97
    FROM generate_series(1, 20000) n;
  CREATE INDEX reading_taken_at ON reading (taken_at);
  ANALYZE reading;
issue_sql: SELECT count(*), sum(value) FROM reading WHERE taken_at::date = '2024-03-01'
gold_sql: |
  SELECT count(*), sum(value) FROM reading
  WHERE taken_at >= '2024-03-01' AND taken_at < '2024-03-02'
test_cases:
  - |
    def test_case(old_sqls, new_sqls, db_name, conn):
        assert performance_compare_by_qep(old_sqls, new_sqls, db_name, conn) == 1
right_answers:
  - |
    SELECT count(id), sum(value) FROM reading
    WHERE taken_at >= date '2024-03-01' AND taken_at < date '2024-03-01' + 1
wrong_answers:
  - |
    -- It takes in the next midnight.
    SELECT count(*), sum(value) FROM reading WHERE taken_at BETWEEN '2024-03-01' AND '2024-03-02'
