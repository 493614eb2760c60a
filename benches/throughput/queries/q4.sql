-- The average winning price in each category.
CREATE TABLE sink (
  id BIGINT, final BIGINT
) WITH ('connector' = 'blackhole');

INSERT INTO sink
SELECT category, AVG(winning_price)
FROM (
  SELECT a.category, MAX(b.price) AS winning_price
  FROM auction a JOIN bid b ON b.auction = a.id AND b.`dateTime` BETWEEN a.`dateTime` AND a.expires
  GROUP BY a.id, a.category
)
GROUP BY category;
