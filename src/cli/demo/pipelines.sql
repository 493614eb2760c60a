-- The sinks ask for at-least-once, since the mock cluster only imitates transactions.

-- 1. Flat events become nested JSON on a second topic.
CREATE TABLE viewers (
  event_time TIMESTAMP(3) METADATA FROM 'timestamp', `offset` BIGINT METADATA VIRTUAL,
  eventId STRING, userId STRING, lat DOUBLE, lng DOUBLE, city STRING, `action` STRING
) WITH (
  'connector' = 'kafka', 'topic' = 'viewers', 'properties.bootstrap.servers' = '${brokers}',
  'scan.startup.mode' = 'earliest-offset', 'format' = 'json'
);

CREATE TABLE viewers_nested (`event` MAP<STRING, STRING>, `user` MAP<STRING, STRING>, `action` STRING) WITH (
  'connector' = 'kafka', 'topic' = 'viewers_nested', 'properties.bootstrap.servers' = '${brokers}',
  'scan.startup.mode' = 'earliest-offset', 'format' = 'json', 'sink.delivery-guarantee' = 'at-least-once'
);

INSERT INTO viewers_nested
SELECT MAP['id', eventId, 'time', CAST(event_time AS STRING)],
       MAP['id', userId, 'city', city, 'lat', CAST(lat AS STRING), 'lng', CAST(lng AS STRING)],
       `action`
FROM viewers;

-- 2. Each network flow is matched to the customer who holds its port, and the totals are kept up to date.
CREATE TABLE flows (address STRING, port INT, `bytes` BIGINT) WITH (
  'connector' = 'kafka', 'topic' = 'flows', 'properties.bootstrap.servers' = '${brokers}',
  'scan.startup.mode' = 'earliest-offset', 'format' = 'json'
);

CREATE TABLE leases (customer STRING, address STRING, first_port INT, last_port INT) WITH (
  'connector' = 'kafka', 'topic' = 'leases', 'properties.bootstrap.servers' = '${brokers}',
  'scan.startup.mode' = 'earliest-offset', 'format' = 'json'
);

CREATE TABLE customer_bytes (customer STRING, total BIGINT, PRIMARY KEY (customer) NOT ENFORCED) WITH (
  'connector' = 'upsert-kafka', 'topic' = 'customer_bytes', 'properties.bootstrap.servers' = '${brokers}',
  'key.format' = 'json', 'value.format' = 'json', 'sink.delivery-guarantee' = 'at-least-once'
);

INSERT INTO customer_bytes
SELECT customer, SUM(`bytes`)
FROM flows JOIN leases ON flows.address = leases.address
WHERE port BETWEEN first_port AND last_port
GROUP BY customer;

-- 3. Taxi rides are stamped with the time at which they are seen.
CREATE TABLE rides (medallion STRING, distance FLOAT, total FLOAT) WITH (
  'connector' = 'kafka', 'topic' = 'rides', 'properties.bootstrap.servers' = '${brokers}',
  'scan.startup.mode' = 'earliest-offset', 'format' = 'json'
);

CREATE TABLE rides_seen (medallion STRING, seen TIMESTAMP(3)) WITH (
  'connector' = 'kafka', 'topic' = 'rides_seen', 'properties.bootstrap.servers' = '${brokers}',
  'scan.startup.mode' = 'earliest-offset', 'format' = 'json', 'sink.delivery-guarantee' = 'at-least-once'
);

INSERT INTO rides_seen SELECT medallion, CURRENT_TIMESTAMP FROM rides;

-- 4. A database's table, from its Debezium change events.
CREATE TABLE orders (id INT, status STRING, total DECIMAL(8, 2), PRIMARY KEY (id) NOT ENFORCED) WITH (
  'connector' = 'kafka', 'topic' = 'orders', 'properties.bootstrap.servers' = '${brokers}',
  'scan.startup.mode' = 'earliest-offset', 'format' = 'debezium-json'
);
