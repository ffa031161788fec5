CREATE TABLE traces (
  n INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  series BLOB, trial INTEGER, generation INTEGER, ending TEXT,
  pack INTEGER NOT NULL, start INTEGER NOT NULL, length INTEGER NOT NULL,
  setup BLOB, suite TEXT, variant TEXT, case_name TEXT,
  source TEXT NOT NULL, started_ms INTEGER, conversation TEXT, parent TEXT, parent_round INTEGER,
  model TEXT NOT NULL, rounds INTEGER NOT NULL, tool_calls INTEGER NOT NULL,
  input INTEGER, cache_read INTEGER, cache_write INTEGER, output INTEGER, reasoning INTEGER,
  cost_usd REAL, latency_ms INTEGER
);
CREATE INDEX traces_by_start ON traces (started_ms);
CREATE INDEX traces_by_conversation ON traces (conversation) WHERE conversation IS NOT NULL;

CREATE TABLE figures (trace INTEGER PRIMARY KEY, rounds TEXT NOT NULL);
CREATE TABLE packs (id INTEGER PRIMARY KEY, added_ms INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE shared (digest BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE generations (series BLOB PRIMARY KEY, generation INTEGER NOT NULL) WITHOUT ROWID;

CREATE VIEW rounds AS SELECT
  traces.id AS trace, suite, variant, case_name, trial, item.key + 1 AS round,
  coalesce(json_extract(item.value, '$[9]'), traces.model) AS model,
  json_extract(item.value, '$[8]') AS model_version,
  coalesce(json_extract(item.value, '$[10]'), 'agent') AS purpose,
  json_extract(item.value, '$[7]') AS tools,
  json_extract(item.value, '$[0]') AS input,
  json_extract(item.value, '$[1]') AS cache_read,
  json_extract(item.value, '$[2]') AS cache_write,
  json_extract(item.value, '$[3]') AS output,
  json_extract(item.value, '$[4]') AS reasoning,
  json_extract(item.value, '$[5]') AS cost_usd,
  json_extract(item.value, '$[6]') AS latency_ms,
  json_extract(item.value, '$[11]') AS error
FROM traces JOIN figures ON figures.trace = traces.n, json_each(figures.rounds) AS item;

CREATE VIEW tool_calls AS SELECT trace, round, item.key + 1 AS position, item.value AS tool
FROM rounds, json_each(rounds.tools) AS item;
