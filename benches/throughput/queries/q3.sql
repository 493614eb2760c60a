-- Sellers in three states with their auctions in category 10.
CREATE TABLE sink (
  name STRING, city STRING, state STRING, id BIGINT
) WITH ('connector' = 'blackhole');

INSERT INTO sink
SELECT p.name, p.city, p.state, a.id
FROM auction a JOIN person p ON p.id = a.seller
WHERE p.state IN ('CA', 'ID', 'OR') AND a.category = 10;
