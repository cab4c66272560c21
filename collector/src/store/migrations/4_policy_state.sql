-- The counters, flags and recent decisions of the policy. `key` is a hash, and `value` is encoded
-- by the `policy` module.
CREATE TABLE policy_state (key BIGINT PRIMARY KEY, expires BIGINT NOT NULL, value BYTEA NOT NULL);
CREATE INDEX policy_state_by_expiry ON policy_state (expires);

-- only: postgres
-- Free space in each page lets an update stay in that page and leave the indexes unchanged.
ALTER TABLE policy_state SET (fillfactor = 50);
