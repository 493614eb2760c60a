-- Copies 2 of a ride's 17 fields to another topic.
CREATE TABLE rides (
  medallion STRING, licenseId STRING, pickUpTime STRING, dropOffTime STRING, trip_time_in_secs BIGINT,
  trip_distance FLOAT, pickUpLon FLOAT, pickUpLat FLOAT, dropOffLon FLOAT, dropOffLat FLOAT, payment_type STRING,
  fare_amount FLOAT, surcharge FLOAT, mta_tax FLOAT, tip_amount FLOAT, tolls_amount FLOAT, total FLOAT
) WITH (${input:taxi}, 'format' = 'json');

CREATE TABLE sink (
  medallion STRING, pickUpTime TIMESTAMP(3)
) WITH (
  ${output},
  'properties.batch.size' = '262144',
  'properties.linger.ms' = '20',
  'format' = 'json'
);

INSERT INTO sink
SELECT medallion, CAST(pickUpTime AS TIMESTAMP(3)) FROM rides;
