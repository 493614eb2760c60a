-- People who opened an auction within the 10-second window in which they registered.
CREATE TABLE sink (
  id BIGINT, name STRING, stime TIMESTAMP(3)
) WITH ('connector' = 'blackhole');

INSERT INTO sink
SELECT p.id, p.name, p.opens
FROM (
  SELECT window_start AS opens, window_end AS closes, id, name
  FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, id, name
) p
JOIN (
  SELECT window_start AS opens, window_end AS closes, seller
  FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, seller
) a ON a.seller = p.id AND a.opens = p.opens AND a.closes = p.closes;
