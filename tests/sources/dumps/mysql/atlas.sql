/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
/*!50503 SET NAMES utf8mb4 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
SET @old_autocommit=@@autocommit;
/*!40000 DROP DATABASE IF EXISTS `atlas`*/;
CREATE DATABASE `atlas` DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
USE `atlas`;
CREATE TABLE `town` (
  `id` int NOT NULL AUTO_INCREMENT PRIMARY KEY,
  `name` char(35) NOT NULL DEFAULT '' COMMENT 'DEFINER=nobody, see atlas.land',
  `land` char(3) NOT NULL,
  `shape` blob,
  CONSTRAINT `town_land` FOREIGN KEY (`land`) REFERENCES `land` (`code`) ON DELETE CASCADE
);
set autocommit=0;
INSERT INTO `town` VALUES (0,'Tromsø','NOR',0x00ff27);
INSERT INTO `town` VALUES (2,'L\'Aquila;','ITA',NULL),(3,'-- /* #','ITA','\\');
INSERT INTO `town` VALUES (4,"a;b",'XXX', /* ; */ NULL); INSERT INTO town VALUES (5,'','NOR',NULL);
commit;
CREATE TABLE `land` (`code` char(3) PRIMARY KEY, `area` decimal(10,2), `seen` timestamp NULL);
INSERT INTO `land` VALUES ('NOR',323877.00,'2024-03-01 08:30:00'),('ITA',1.5,NULL),('XXX',0,NULL);
commit;
/*!40101 SET SQL_MODE=@OLD_SQL_MODE */;
/*!40014 SET FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS */;
DELETE FROM land WHERE code = 'XXX';
CREATE TABLE visit (town int, note varchar(40));
CREATE VIEW sizes AS SELECT land, COUNT(*) AS towns FROM atlas.town GROUP BY land;
CREATE TRIGGER noted AFTER INSERT ON town FOR EACH ROW INSERT INTO atlas.visit VALUES (NEW.id, 'atlas.town');
CREATE FUNCTION answer() RETURNS int READS SQL DATA RETURN (SELECT COUNT(*) FROM atlas.town);
INSERT INTO town (name, land) VALUES (DATABASE(), 'NOR');
commit;
SELECT COUNT(*) FROM town;
