-- The raced Nexmark queries in Flink SQL, with the same columns as in bench/nexmark/queries.

CREATE TABLE events (
  type STRING, `dateTime` BIGINT, extra STRING,
  id BIGINT, name STRING, emailAddress STRING, creditCard STRING, city STRING, state STRING,
  itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT, expires BIGINT, seller BIGINT, category BIGINT,
  auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING,
  happened AS TO_TIMESTAMP_LTZ(`dateTime`, 3),
  arrived AS PROCTIME(),
  WATERMARK FOR happened AS happened - INTERVAL '4' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'file://${input}', 'format' = 'json');

CREATE VIEW people AS SELECT id, name, city, state, happened FROM events WHERE type = 'person';

CREATE VIEW auctions AS SELECT id, seller, category, happened FROM events WHERE type = 'auction';

CREATE VIEW bids AS SELECT auction, bidder, price, `dateTime`, extra, happened, arrived FROM events WHERE type = 'bid';

CREATE VIEW q0 AS SELECT auction, bidder, price, `dateTime`, extra FROM bids;

CREATE VIEW q1 AS SELECT auction, bidder, price * 0.908 AS price, `dateTime`, extra FROM bids;

CREATE VIEW q2 AS SELECT auction, price FROM bids WHERE MOD(auction, 123) = 0;

CREATE VIEW q3 AS
SELECT name, city, state, auctions.id AS auction
FROM auctions JOIN people ON seller = people.id
WHERE category = 10 AND state IN ('OR', 'ID', 'CA');

CREATE VIEW bid_counts AS
SELECT auction, window_start, window_end, COUNT(*) AS bids
FROM HOP(TABLE bids, DESCRIPTOR(happened), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
GROUP BY auction, window_start, window_end;

CREATE VIEW q5 AS
SELECT counts.window_start AS `start`, auction, bids
FROM bid_counts AS counts
JOIN (SELECT window_start, window_end, MAX(bids) AS most FROM bid_counts GROUP BY window_start, window_end) AS peaks
ON counts.window_start = peaks.window_start AND counts.window_end = peaks.window_end AND bids = most;

CREATE VIEW q7 AS
SELECT auction, bidder, price, `dateTime`, extra
FROM bids
JOIN (
  SELECT window_start, window_end, MAX(price) AS highest
  FROM TUMBLE(TABLE bids, DESCRIPTOR(happened), INTERVAL '10' SECOND)
  GROUP BY window_start, window_end
) ON price = highest
WHERE CAST(happened AS TIMESTAMP(3)) BETWEEN window_start AND window_end;

CREATE VIEW q8 AS
SELECT id, name, joined.window_start AS `start`
FROM (
  SELECT id, name, window_start, window_end
  FROM TUMBLE(TABLE people, DESCRIPTOR(happened), INTERVAL '10' SECOND)
  GROUP BY id, name, window_start, window_end
) AS joined
JOIN (
  SELECT seller, window_start, window_end
  FROM TUMBLE(TABLE auctions, DESCRIPTOR(happened), INTERVAL '10' SECOND)
  GROUP BY seller, window_start, window_end
) AS selling
ON id = seller AND joined.window_start = selling.window_start AND joined.window_end = selling.window_end;

-- Flink merges sessions that only touch, so its gap of 9.999 s is our 10 s.
CREATE VIEW q11 AS
SELECT bidder, COUNT(*) AS bids,
  SESSION_START(happened, INTERVAL '9.999' SECOND) AS `start`,
  SESSION_END(happened, INTERVAL '9.999' SECOND) + INTERVAL '0.001' SECOND AS `end`
FROM bids
GROUP BY bidder, SESSION(happened, INTERVAL '9.999' SECOND);

CREATE VIEW q12 AS
SELECT bidder, COUNT(*) AS bids, window_start AS `start`, window_end AS `end`
FROM TUMBLE(TABLE bids, DESCRIPTOR(arrived), INTERVAL '10' SECOND)
GROUP BY bidder, window_start, window_end;
