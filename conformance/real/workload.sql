-- Reaches the parser, the planner, the b-trees, the sorter and many built-in functions.
PRAGMA foreign_keys = ON;
CREATE TABLE shop (id INTEGER PRIMARY KEY, name TEXT UNIQUE COLLATE NOCASE, region TEXT CHECK (region <> ''));
CREATE TABLE sale (
  id INTEGER PRIMARY KEY, shop REFERENCES shop ON DELETE CASCADE, day TEXT, amount REAL, note BLOB,
  cents INTEGER AS (CAST(amount * 100 AS INTEGER))
);
CREATE TABLE audit (shop INTEGER PRIMARY KEY, changes INTEGER) WITHOUT ROWID;
CREATE TRIGGER audited AFTER UPDATE ON sale BEGIN
  INSERT INTO audit VALUES (new.shop, 1) ON CONFLICT DO UPDATE SET changes = changes + 1;
END;
CREATE VIEW takings AS
  SELECT name, region, count(*) AS sales, round(sum(amount), 2) AS total FROM shop JOIN sale ON shop = shop.id GROUP BY name;

BEGIN;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40)
  INSERT INTO shop SELECT i, printf('Shop %03d', i), substr('NESW', i % 4 + 1, 1) FROM n;
WITH RECURSIVE n(i, x) AS (SELECT 1, 1 UNION ALL SELECT i + 1, x * 48271 % 2147483647 FROM n WHERE i < 2000)
  INSERT INTO sale SELECT i, x % 40 + 1, date('2020-01-01', x % 700 || ' days'), x % 10000 / 100.0,
    iif(i % 250 = 0, zeroblob(9000), unhex(printf('%08x', x))) FROM n;
COMMIT;
CREATE INDEX by_day ON sale (day, shop);
CREATE INDEX large ON sale (abs(amount)) WHERE amount > 90;
ANALYZE;

SELECT * FROM takings ORDER BY total DESC LIMIT 5;
SELECT region, sum(sales), avg(total), group_concat(substr(name, 6), ' ' ORDER BY name) FROM takings GROUP BY region;
SELECT strftime('%Y-%m', day) AS month, count(DISTINCT shop), max(cents) FROM sale
  WHERE day BETWEEN '2020-03-01' AND '2020-06-30' GROUP BY month HAVING count(*) > 10;
SELECT id, rank() OVER (PARTITION BY shop ORDER BY amount DESC), sum(cents) OVER (ORDER BY id ROWS 2 PRECEDING),
  lag(day) OVER (ORDER BY id) FROM sale WHERE shop IN (3, 4) ORDER BY id LIMIT 8;
SELECT name FROM shop WHERE NOT EXISTS (SELECT 1 FROM sale WHERE shop = shop.id AND amount > 97) AND name LIKE 'shop 0_%'
  EXCEPT SELECT name FROM shop WHERE name GLOB '*[05]' ORDER BY 1;
EXPLAIN QUERY PLAN SELECT a.id FROM sale a JOIN sale b USING (day) LEFT JOIN shop ON b.shop = shop.id WHERE a.id < 9;

SAVEPOINT trial;
UPDATE sale SET amount = amount * 1.1 WHERE id % 7 = 0;
DELETE FROM shop WHERE region = 'N' RETURNING id;
SELECT count(*), sum(length(note)), (SELECT sum(changes) FROM audit) FROM sale;
ROLLBACK TO trial;
RELEASE trial;
SELECT count(*), sum(length(note)), (SELECT sum(changes) FROM audit) FROM sale;
INSERT INTO shop VALUES (99, 'SHOP 001', 'N');
INSERT INTO sale (shop) VALUES (99);
SELECT abs(-9223372036854775807 - 1);

SELECT json_group_object(region, n) FROM (SELECT region, count(*) AS n FROM shop GROUP BY region);
SELECT fullkey, atom FROM json_tree(json_set('{"a": [1, 2.5, {"b": null}], "c": "\u00e9"}', '$.d', 7));
SELECT 1e308 * 10, 0.1 + 0.2, 9223372036854775807 + 1, 7 / 0, '12abc' + 1, round(sqrt(2), 9), round(ln(10), 9), quote(x'00ff');
SELECT upper('straße'), replace(trim('  a b  '), ' ', '_'), instr('haystack', 'st'), unicode('€'), format('%,d %10.3e %Q', 1234567, 0.5, 'it''s');
SELECT datetime('now', '+1 month', 'weekday 0'), julianday('1969-07-20 20:17'), random() <> random();

ALTER TABLE shop RENAME COLUMN region TO quarter;
SELECT sql FROM sqlite_schema WHERE name = 'takings';
DROP INDEX large;
DELETE FROM sale WHERE id > 500;
VACUUM;
PRAGMA integrity_check;
