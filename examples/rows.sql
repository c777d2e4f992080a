-- A load for the README's examples. Of its three statements, the first and the last are slow.
CREATE TABLE t AS SELECT value AS id, hex(randomblob(16)) AS name FROM generate_series(1, 1000000);
SELECT count(*) FROM t WHERE id = 7;
CREATE INDEX by_name ON t(name);
