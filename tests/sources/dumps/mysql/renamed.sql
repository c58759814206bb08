-- Its database is not called as its db_id is, and has a table of its own name.
CREATE SCHEMA `dog` DEFAULT CHARACTER SET latin1;
CREATE TABLE `dog`.`dog` (id INT, bowl INT);
CREATE TABLE dog.bowl (id INT);
SET @make = 'CREATE TABLE dog.made (note TEXT)';
PREPARE maker FROM @make; EXECUTE maker;
INSERT INTO dog.dog VALUES (1, 7), (2, 8);
INSERT INTO dog.bowl (id) SELECT dog.bowl FROM dog.dog;
use dog; INSERT INTO made VALUES (DATABASE());
DELIMITER $$
CREATE FUNCTION `dog`.`answer` () RETURNS INT READS SQL DATA
BEGIN
  RETURN (SELECT SUM(dog.bowl) + SUM(dog.dog.id) FROM dog.dog, dog.bowl WHERE dog.bowl = bowl.id);
END$$
CREATE TRIGGER dog.fed AFTER INSERT ON dog.dog FOR EACH ROW
  INSERT INTO dog.made VALUES ('dog.dog')$$
DELIMITER ;
CREATE VIEW answers AS SELECT dog.answer() AS n;
INSERT INTO dog VALUES (3, 7);
