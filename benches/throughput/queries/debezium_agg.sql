-- Keeps a summary of a database table current from its inserts, updates and deletes.
CREATE TABLE triggers (
  trigger_id BIGINT, trigger_source STRING, modify_time BIGINT, enc_type TINYINT,
  PRIMARY KEY (trigger_id) NOT ENFORCED
) WITH (
  ${input:triggers},
  'value.format' = 'debezium-json',
  'value.debezium-json.schema-include' = 'true'
);

CREATE TABLE sink (
  trigger_source STRING, trigger_count BIGINT, compressed BIGINT, last_modified BIGINT
) WITH ('connector' = 'blackhole');

INSERT INTO sink
SELECT trigger_source, COUNT(*), SUM(CASE WHEN enc_type = 2 THEN 1 ELSE 0 END), MAX(modify_time)
FROM triggers
GROUP BY trigger_source;
