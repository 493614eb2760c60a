CREATE VIEW shops (id, name, "openedOn") AS VALUES
  (1, 'Kiln', DATE '2024-02-29'), (2, 'a_b', DATE '2023-12-31'), (3, NULL, NULL);
CREATE VIEW sales (id, shop, units, price, weight, sold) AS VALUES
  (1, 1, 1, 19.90, CAST(0.5 AS DOUBLE PRECISION), TIMESTAMP '2024-03-10 02:30:03.500'),
  (2, 1, 2, 5.25, 2.5, TIMESTAMP '2024-03-11 00:00:00.000'),
  (3, 2, 2147483647, NULL, NULL, TIMESTAMP '2024-04-01 23:59:59.987'),
  (4, NULL, NULL, 0.10, 8, NULL);
