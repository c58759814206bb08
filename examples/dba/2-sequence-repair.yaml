# Checks in SQL. Each starts from the state that the answer left, so an INSERT in one is not seen
# by the next.
id: sequence-repair
dialect: postgresql
question: >
  Tickets were imported with their ids, and now every new ticket fails with a duplicate key.
  Make the next ticket get the id after the highest one. Change no ticket.
db_sql: |
  CREATE TABLE ticket (id serial PRIMARY KEY, subject text NOT NULL);
  INSERT INTO ticket VALUES (1, 'No sound'), (2, 'Lost password'), (40, 'Slow report');
issue_sql: SELECT setval('ticket_id_seq', (SELECT count(*) FROM ticket))
gold_sql: SELECT setval(pg_get_serial_sequence('ticket', 'id'), (SELECT max(id) FROM ticket))
checks:
  - sql: INSERT INTO ticket (subject) VALUES ('One'), ('Two') RETURNING id
    rows: [[41], [42]]
  - sql: SELECT id, subject FROM ticket
    rows: [[1, No sound], [2, Lost password], [40, Slow report]]
  - sql: INSERT INTO ticket VALUES (40, 'Again')
    error: constraint
right_answers:
  - ALTER SEQUENCE ticket_id_seq RESTART WITH 41
wrong_answers:
  - SELECT setval('ticket_id_seq', 40, false)
  - TRUNCATE ticket; ALTER SEQUENCE ticket_id_seq RESTART WITH 41
