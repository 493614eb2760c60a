-- Reshapes flat events into nested JSON on another topic. The coordinates arrive as strings.
CREATE TABLE viewers (
  event_time TIMESTAMP(3) METADATA FROM 'timestamp', `partition` BIGINT METADATA VIRTUAL,
  `offset` BIGINT METADATA VIRTUAL, eventTime STRING, eventId STRING, userId STRING, name STRING, lat DOUBLE,
  lng DOUBLE, city STRING, region STRING, `action` STRING
) WITH (${input:viewers}, 'format' = 'json');

CREATE TABLE sink (
  `event` MAP<STRING, STRING>, `user` MAP<STRING, STRING>, `action` STRING
) WITH (
  ${output},
  'properties.batch.size' = '262144',
  'properties.linger.ms' = '20',
  'value.format' = 'json'
);

INSERT INTO sink
SELECT
  MAP['time', eventTime, 'id', eventId],
  MAP['id', userId, 'name', name, 'lat', CAST(lat AS STRING), 'lng', CAST(lng AS STRING),
    'city', city, 'region', region],
  `action`
FROM viewers;
