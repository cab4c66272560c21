-- The columns of `CallDetails`. `backfill.rs` fills them, and the new totals, from the records.
ALTER TABLE calls ADD COLUMN rules TEXT;
ALTER TABLE calls ADD COLUMN finding_names TEXT;
ALTER TABLE calls ADD COLUMN cause BIGINT;
ALTER TABLE calls ADD COLUMN observed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN has_intent BIGINT NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN result TEXT;
ALTER TABLE calls ADD COLUMN result_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN whitespace_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN summarized BIGINT NOT NULL DEFAULT 0;

ALTER TABLE totals ADD COLUMN bytes_would_save BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN bytes_untrimmable BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN results BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN result_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN results_with_intent BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN whitespace_saved BIGINT NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN whitespace_would_save BIGINT NOT NULL DEFAULT 0;

-- `search/lookup.rs` explains the two orders of these indexes, and must use the same expressions.
DROP INDEX calls_by_time;
CREATE INDEX calls_by_time ON calls ((position / 32768), time);
CREATE INDEX calls_by_fingerprint ON calls ((position / 32768), fingerprint)
  WHERE fingerprint IS NOT NULL;
CREATE INDEX calls_by_resource ON calls ((position / 32768), resource) WHERE resource IS NOT NULL;
CREATE INDEX calls_by_api_key ON calls ((position / 32768), api_key) WHERE api_key IS NOT NULL;
CREATE INDEX calls_by_session ON calls ((position / 32768), session) WHERE session IS NOT NULL;
CREATE INDEX calls_by_rules ON calls (substr(rules, 1, 600), (position + 0))
  WHERE rules IS NOT NULL;
CREATE INDEX calls_by_findings ON calls (substr(finding_names, 1, 600), (position + 0))
  WHERE finding_names IS NOT NULL;
CREATE INDEX calls_not_allowed ON calls ((position + 0)) WHERE decision <> 'allow';

-- only: sqlite
CREATE INDEX calls_by_caller ON calls ((position / 32768), lower(coalesce(caller, '')));
CREATE INDEX calls_by_tool ON calls (lower(coalesce(tool, '')), (position + 0));

-- only: postgres
CREATE INDEX calls_by_caller ON calls ((position / 32768), lower(coalesce(caller, '') COLLATE "C"));
CREATE INDEX calls_by_tool ON calls (lower(coalesce(tool, '') COLLATE "C"), (position + 0));
-- An older replica that is still running must fail to insert a row without these columns.
ALTER TABLE calls ALTER COLUMN observed DROP DEFAULT;
