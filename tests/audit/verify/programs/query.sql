CREATE TABLE squares(n INTEGER PRIMARY KEY, square REAL);
INSERT INTO squares VALUES (1, 1.0), (2, 4.0), (3, 9.0);
SELECT printf('%g', sum(square)), group_concat(n) FROM squares WHERE n > 1 ORDER BY 2;
