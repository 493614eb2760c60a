-- The auctions with the most bids in the last 10 seconds, every 2 seconds.
CREATE VIEW bid_counts AS
SELECT window_start AS opens, window_end AS closes, auction, COUNT(*) AS num
FROM TABLE(HOP(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
GROUP BY window_start, window_end, auction;

CREATE TABLE sink (
  auction BIGINT, num BIGINT
) WITH ('connector' = 'blackhole');

INSERT INTO sink
SELECT c.auction, c.num
FROM bid_counts c
JOIN (SELECT opens, closes, MAX(num) AS most FROM bid_counts GROUP BY opens, closes) m
  ON c.opens = m.opens AND c.closes = m.closes AND c.num >= m.most;
