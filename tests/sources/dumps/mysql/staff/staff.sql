DROP DATABASE IF EXISTS staff;
CREATE DATABASE IF NOT EXISTS staff;
USE staff
SELECT 'CREATING' as 'INFO';
/*!50503 set default_storage_engine = InnoDB */;
CREATE TABLE staff (id INT PRIMARY KEY, source VARCHAR(20));
CREATE TABLE pay (
    id INT NOT NULL,
    source VARCHAR(20),
    FOREIGN KEY (id) REFERENCES staff (id) ON DELETE CASCADE
)
;
# A table has the database's name.
CREATE VIEW paid AS SELECT staff.id, staff.staff.source FROM staff.staff JOIN staff.pay USING (id);
flush /*!50503 binary */ logs;
source load_staff.dump ;
SELECT 'LOADING' as 'INFO'; source load_pay.dump;
\. elapsed.sql
SELECT 1\G
quit
DROP TABLE pay;
