ALTER TABLE figures ADD COLUMN times TEXT;

CREATE TABLE attribute_values (
  trace INTEGER NOT NULL, name TEXT NOT NULL, value,
  PRIMARY KEY (trace, name)
) WITHOUT ROWID;

CREATE VIEW attributes AS SELECT traces.id AS trace, name, value
FROM attribute_values JOIN traces ON traces.n = attribute_values.trace;

CREATE VIEW round_times AS SELECT
  traces.id AS trace, item.key + 1 AS round,
  json_extract(item.value, '$[2]') AS agent,
  json_extract(item.value, '$[0]') AS start_ms,
  json_extract(item.value, '$[1]') AS end_ms,
  json_extract(item.value, '$[3]') IS NOT NULL AS cancelled
FROM traces JOIN figures ON figures.trace = traces.n, json_each(figures.times) AS item;

ALTER TABLE generations ADD COLUMN trials INTEGER NOT NULL DEFAULT 0;
