-- Other files with a recording's content, so that `forget` can list them.
CREATE TABLE duplicates (
    path TEXT PRIMARY KEY,
    recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    infant INTEGER NOT NULL REFERENCES infants ON DELETE CASCADE  -- whom the file was listed under
);
CREATE INDEX duplicates_of_recording ON duplicates (recording);
CREATE INDEX duplicates_of_infant ON duplicates (infant);
