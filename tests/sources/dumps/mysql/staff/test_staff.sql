USE staff;
CREATE TABLE expected (n INT);
