-- The average price of each seller's last ten auctions. Flink cannot run it, since OVER reads rows that update.
CREATE TABLE sink (
  seller BIGINT, average BIGINT
) WITH ('connector' = 'blackhole');

INSERT INTO sink
SELECT seller, AVG(price) OVER (PARTITION BY seller ORDER BY expires, id ROWS BETWEEN 9 PRECEDING AND CURRENT ROW)
FROM (
  SELECT a.id, a.seller, a.expires, MAX(b.price) AS price
  FROM auction a JOIN bid b ON b.auction = a.id AND b.`dateTime` BETWEEN a.`dateTime` AND a.expires
  GROUP BY a.id, a.seller, a.expires
);
