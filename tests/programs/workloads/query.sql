-- Work for sqlite3: inserts, an index, a join and a sort.
CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, label TEXT);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 600000)
INSERT INTO item SELECT n, n * 7919 % 1000, printf('item %x', n * 2654435761 % 1000003) FROM counter;
CREATE INDEX item_label ON item(label);
SELECT count(*) FROM item AS one JOIN item AS other ON one.label = other.label;
SELECT kind, count(*), max(label) FROM item GROUP BY kind ORDER BY 3 DESC LIMIT 3;
