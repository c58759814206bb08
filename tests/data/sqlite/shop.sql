CREATE TABLE item (id INTEGER PRIMARY KEY, name VARCHAR(40), kind VARCHAR(10), stock INTEGER);
INSERT INTO item VALUES (1, 'axe', 'tool', 5), (2, 'saw', 'tool', 5), (3, 'fig', 'food', 9), (4, 'nut', 'food', NULL);
CREATE TABLE sale (
    id INTEGER PRIMARY KEY,
    item_id INTEGER,
    price DECIMAL(8, 2),
    FOREIGN KEY (item_id) REFERENCES item (id)
);
INSERT INTO sale VALUES (1, 1, 20.50), (2, 1, 19.00), (3, 3, 0.25);
CREATE TABLE digit (d INTEGER);
INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
