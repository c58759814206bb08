DROP DATABASE IF EXISTS staff;
CREATE DATABASE staff;
USE staff;
CREATE TABLE staff (id INT, source TEXT) PARTITION BY HASH (id);
source load_staff.dump ;
