CREATE TEMP TABLE tree (id INTEGER PRIMARY KEY, callers INTEGER, function INTEGER);
INSERT INTO tree SELECT stacks.id, callers, function FROM stacks JOIN frames ON frames.id = frame;

-- The hottest functions by their own samples.
SELECT name, sum(count) AS self
FROM samples JOIN tree ON tree.id = stack JOIN functions ON functions.id = function
GROUP BY function ORDER BY self DESC, name LIMIT 10;

-- And together with what they call.
WITH RECURSIVE walk (sample, count, callers, function) AS (
  SELECT samples.rowid, count, callers, function FROM samples JOIN tree ON tree.id = stack
  UNION ALL
  SELECT sample, count, tree.callers, tree.function FROM walk JOIN tree ON tree.id = walk.callers)
SELECT name, sum(count) AS total
FROM (SELECT DISTINCT sample, count, function FROM walk) JOIN functions ON functions.id = function
GROUP BY function ORDER BY total DESC, name LIMIT 10;
