-- A replica of the previous version appends without reading `inbox`, which would reorder a chain.
-- It names this column in every commit, so the new name stops it from acknowledging.
ALTER TABLE chains RENAME COLUMN hash TO head;

-- only: postgres
-- Each row holds the batches of one commit, until they are appended to `batches`. Rows are
-- short-lived, so they are not compressed, and vacuum must not lock the table to truncate it.
CREATE TABLE inbox (
  id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  batches BYTEA NOT NULL
) WITH (vacuum_truncate = false, toast.vacuum_truncate = false);
ALTER TABLE inbox ALTER COLUMN batches SET STORAGE EXTERNAL;
