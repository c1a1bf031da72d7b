-- Nexmark in DuckDB's SQL, over the tables `events` and `labels`. Times are epoch milliseconds.
-- Where Nexmark leaves a tie open, the last columns of an ORDER BY settle it as the pipelines do.

CREATE VIEW people AS SELECT id, name, city, state, dateTime FROM events WHERE type = 'person';
CREATE VIEW auctions AS
  SELECT id, itemName, description, initialBid, reserve, dateTime, expires, seller, category
  FROM events WHERE type = 'auction';
CREATE VIEW bids AS SELECT auction, bidder, price, channel, url, dateTime, extra FROM events WHERE type = 'bid';

CREATE MACRO spelled(ms, pattern) AS strftime(epoch_ms(ms::BIGINT), pattern);
CREATE MACRO iso(ms) AS spelled(ms, '%Y-%m-%dT%H:%M:%S.%gZ');
CREATE MACRO floored(ms, step) AS ms // step * step;

CREATE VIEW q0 AS SELECT auction, bidder, price, dateTime, extra FROM bids;

CREATE VIEW q1 AS SELECT * REPLACE (price * 0.908 AS price) FROM q0;

CREATE VIEW q2 AS SELECT auction, price FROM bids WHERE auction % 123 = 0;

CREATE VIEW q3 AS
  SELECT name, city, state, auctions.id AS auction
  FROM auctions JOIN people ON seller = people.id
  WHERE category = 10 AND state IN ('OR', 'ID', 'CA');

CREATE VIEW timely_bids AS
  SELECT id, itemName, seller, category, expires, bidder, price, bids.dateTime
  FROM auctions JOIN bids ON auction = id AND bids.dateTime BETWEEN auctions.dateTime AND expires;

CREATE VIEW q4 AS
  SELECT category, sum(highest) / count(*) AS meanPrice
  FROM (SELECT category, max(price) AS highest FROM timely_bids GROUP BY id, category)
  GROUP BY category;

CREATE VIEW q5 AS
  SELECT iso(start) AS start, auction, bids
  FROM (
    SELECT floored(dateTime, 2000) - back AS start, auction, count(*) AS bids
    FROM bids, range(0, 10000, 2000) AS slides(back)
    GROUP BY ALL
  ) AS counts
  QUALIFY bids = max(bids) OVER (PARTITION BY counts.start);

CREATE VIEW q6 AS
  SELECT seller, id AS auction, sum(highest) OVER recent / count(*) OVER recent AS meanPrice
  FROM (SELECT id, seller, expires, max(price) AS highest FROM timely_bids GROUP BY ALL)
  WINDOW recent AS (PARTITION BY seller ORDER BY expires, id ROWS 9 PRECEDING);

CREATE VIEW q7 AS
  SELECT q0.*
  FROM q0 JOIN (SELECT floored(dateTime, 10000) AS start, max(price) AS highest FROM bids GROUP BY ALL)
  ON price = highest AND dateTime BETWEEN start AND start + 10000;

CREATE VIEW q8 AS
  SELECT DISTINCT people.id, name, iso(floored(people.dateTime, 10000)) AS start
  FROM people JOIN auctions
  ON seller = people.id AND floored(people.dateTime, 10000) = floored(auctions.dateTime, 10000);

CREATE VIEW q9 AS
  SELECT * FROM timely_bids QUALIFY row_number() OVER (PARTITION BY id ORDER BY price DESC, dateTime, bidder) = 1;

CREATE VIEW q10 AS SELECT *, spelled(dateTime, '%Y-%m-%d') AS day, spelled(dateTime, '%H:%M') AS minute FROM q0;

CREATE VIEW q11 AS
  WITH instants AS (SELECT bidder, dateTime, count(*) AS bids FROM bids GROUP BY ALL),
  pauses AS (SELECT *, dateTime - lag(dateTime) OVER (PARTITION BY bidder ORDER BY dateTime) AS pause FROM instants),
  numbered AS (
    SELECT *, count(*) FILTER (pause >= 10000) OVER (PARTITION BY bidder ORDER BY dateTime) AS nth FROM pauses
  )
  SELECT bidder, sum(bids) AS bids, iso(min(dateTime)) AS start, iso(max(dateTime) + 10000) AS "end"
  FROM numbered GROUP BY bidder, nth;

-- `arrived` is what the test set the wall clock to while the event was read.
CREATE VIEW q12 AS
  SELECT bidder, count(*) AS bids, iso(floored(arrived, 10000)) AS start, iso(floored(arrived, 10000) + 10000) AS "end"
  FROM events WHERE type = 'bid' GROUP BY ALL;

CREATE VIEW q13 AS SELECT q0.*, label FROM q0 JOIN labels ON auction % 10000 = key;

CREATE VIEW q14 AS
  SELECT *,
    CASE
      WHEN hour(epoch_ms(dateTime)) BETWEEN 8 AND 18 THEN 'day'
      WHEN hour(epoch_ms(dateTime)) IN (7, 19) THEN 'other'
      ELSE 'night'
    END AS timeOfDay,
    length(extra) - length(replace(extra, 'c', '')) AS letters
  FROM q1 WHERE price > 1000000 AND price < 50000000;

CREATE VIEW banded AS
  SELECT *, spelled(dateTime, '%Y-%m-%d') AS day,
    price < 10000 AS low, price >= 10000 AND price < 1000000 AS middle, price >= 1000000 AS high
  FROM bids;

CREATE VIEW activity AS
  SELECT channel, day, max(spelled(dateTime, '%H:%M')) AS minute,
    count(*) AS bids,
    count(*) FILTER (low) AS lowBids,
    count(*) FILTER (middle) AS middleBids,
    count(*) FILTER (high) AS highBids,
    count(DISTINCT bidder) AS bidders,
    count(DISTINCT bidder) FILTER (low) AS lowBidders,
    count(DISTINCT bidder) FILTER (middle) AS middleBidders,
    count(DISTINCT bidder) FILTER (high) AS highBidders,
    count(DISTINCT auction) AS auctions,
    count(DISTINCT auction) FILTER (low) AS lowAuctions,
    count(DISTINCT auction) FILTER (middle) AS middleAuctions,
    count(DISTINCT auction) FILTER (high) AS highAuctions
  FROM banded GROUP BY GROUPING SETS ((day), (channel, day));

CREATE VIEW q15 AS SELECT * EXCLUDE (channel, minute) FROM activity WHERE channel IS NULL;

CREATE VIEW q16 AS SELECT * FROM activity WHERE channel IS NOT NULL;

CREATE VIEW q17 AS
  SELECT auction, day, count(*) AS bids,
    count(*) FILTER (low) AS lowBids, count(*) FILTER (middle) AS middleBids, count(*) FILTER (high) AS highBids,
    min(price) AS minPrice, max(price) AS maxPrice, sum(price) / count(*) AS meanPrice, sum(price) AS sumPrice
  FROM banded GROUP BY auction, day;

CREATE VIEW q18 AS
  SELECT * FROM q0
  QUALIFY row_number() OVER (PARTITION BY bidder, auction ORDER BY dateTime DESC, price DESC, extra DESC) = 1;

CREATE VIEW q19 AS
  SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, dateTime, bidder, extra) AS rank
  FROM q0 QUALIFY rank <= 10;

CREATE VIEW q20 AS
  SELECT q0.*, itemName, description, initialBid, reserve, expires, seller
  FROM q0 JOIN auctions ON auction = id WHERE category = 10;

CREATE VIEW q21 AS
  SELECT * EXCLUDE (url),
    CASE lower(channel)
      WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
      ELSE regexp_extract(url, '[?&]channel_id=([^&]*)', 1)
    END AS channelId
  FROM bids WHERE channelId <> '';

CREATE VIEW q22 AS
  SELECT * EXCLUDE (channel, url),
    split_part(url, '/', 4) AS dir1, split_part(url, '/', 5) AS dir2, split_part(url, '/', 6) AS dir3
  FROM bids;
