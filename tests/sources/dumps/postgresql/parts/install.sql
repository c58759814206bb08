\i sub/schema.sql
\copy place (name, id) from 'sub/rows.csv' with (format csv, header)
UPDATE place SET id = id + 1;
