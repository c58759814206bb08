# With the clock pinned, a check can say exactly what a trigger must write.
id: audit-trigger
dialect: postgresql
now: 2024-03-01T12:00:00Z
question: >
  Whenever a product's price changes, record the old price, the new one and the time in
  price_change. A price may be NULL. An update that leaves the price as it was records nothing.
db_sql: |
  CREATE TABLE product (id integer PRIMARY KEY, name text NOT NULL, price integer);
  CREATE TABLE price_change (
    product_id integer NOT NULL,
    old_price integer,
    new_price integer,
    changed_at timestamp NOT NULL
  );
  INSERT INTO product VALUES (1, 'kettle', 30), (2, 'teapot', NULL);
gold_sql: |
  CREATE FUNCTION record_price() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN
    INSERT INTO price_change VALUES (OLD.id, OLD.price, NEW.price, now());
    RETURN NULL;
  END $$;
  CREATE TRIGGER audit_price AFTER UPDATE ON product FOR EACH ROW
    WHEN (OLD.price IS DISTINCT FROM NEW.price) EXECUTE FUNCTION record_price();
checks:
  - sql: UPDATE product SET price = 35; SELECT * FROM price_change
    rows: [[1, 30, 35, "2024-03-01T12:00:00"], [2, null, 35, "2024-03-01T12:00:00"]]
  - sql: UPDATE product SET price = 35; SELECT id, price FROM product
    rows: [[1, 35], [2, 35]]
  - sql: UPDATE product SET name = upper(name), price = price; SELECT * FROM price_change
    rows: []
right_answers:
  - |
    CREATE FUNCTION log_it() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      IF NEW.price IS DISTINCT FROM OLD.price THEN
        INSERT INTO price_change VALUES (NEW.id, OLD.price, NEW.price, LOCALTIMESTAMP);
      END IF;
      RETURN NEW;
    END $$;
    CREATE TRIGGER log_it BEFORE UPDATE ON product FOR EACH ROW EXECUTE FUNCTION log_it();
wrong_answers:
  - |
    -- <> misses a change from NULL.
    CREATE FUNCTION log_it() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      INSERT INTO price_change VALUES (OLD.id, OLD.price, NEW.price, now());
      RETURN NULL;
    END $$;
    CREATE TRIGGER log_it AFTER UPDATE ON product FOR EACH ROW
      WHEN (OLD.price <> NEW.price) EXECUTE FUNCTION log_it();
