-- A small shop, made up for the demo. It is plain enough for any engine.
CREATE TABLE customer (id INTEGER PRIMARY KEY, name VARCHAR(40) NOT NULL, city VARCHAR(40));
INSERT INTO customer VALUES
    (1, 'Corner Cafe', 'Lisbon'), (2, 'Harbour Hotel', 'Lisbon'),
    (3, 'Night Market', 'Osaka'), (4, 'Hill School', 'Quito');

CREATE TABLE product (
    id INTEGER PRIMARY KEY,
    name VARCHAR(40) NOT NULL,
    price DECIMAL(8, 2) NOT NULL,
    stock INTEGER
);
INSERT INTO product VALUES
    (1, 'kettle', 24.50, 12), (2, 'teapot', 18.00, NULL), (3, 'cup', 4.25, 80), (4, 'tray', 9.75, NULL);

CREATE TABLE sale (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customer (id),
    product_id INTEGER NOT NULL REFERENCES product (id),
    quantity INTEGER NOT NULL
);
INSERT INTO sale VALUES (1, 1, 3, 12), (2, 1, 1, 1), (3, 2, 3, 40), (4, 3, 2, 2);
