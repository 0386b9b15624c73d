-- Who was recorded: former ids, repeated sound, and what it takes to keep splits honest when an id
-- is mended.

-- Ids that were merged or renamed away, so that a source which still uses one finds its infant.
CREATE TABLE former_names (
    folded TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    infant INTEGER NOT NULL REFERENCES infants ON DELETE CASCADE
);

-- A split that was drawn by lot, unlike one that a source stated. Format 1 did not say which.
ALTER TABLE infants ADD COLUMN is_split_drawn INTEGER NOT NULL DEFAULT 0;
UPDATE infants SET is_split_drawn = 1;

-- A test infant, or a part of one, who went into training when an id was mended.
ALTER TABLE infants ADD COLUMN was_tested INTEGER NOT NULL DEFAULT 0;

-- The first round that could have trained on a recording, or been scored on it.
ALTER TABLE recordings ADD COLUMN first_round INTEGER;
UPDATE recordings SET first_round = (SELECT min(number) FROM rounds);

DROP TRIGGER splits_are_fixed;
CREATE TRIGGER trained_infants_are_never_tested BEFORE UPDATE OF split ON infants
    WHEN old.split = 'train' AND new.split IS NOT 'train'
        AND EXISTS (SELECT 1 FROM recordings WHERE infant = old.id AND first_round IS NOT NULL)
    BEGIN SELECT RAISE(ABORT, 'an infant who has trained is never tested'); END;

-- Rounds that were scored on an infant, or a sound, that they had also trained on.
CREATE TABLE tainted_rounds (number INTEGER PRIMARY KEY);

-- What a recording sounds like, whatever its tags and container.
CREATE TABLE sounds (
    recording INTEGER PRIMARY KEY REFERENCES recordings ON DELETE CASCADE,
    audio_hash TEXT NOT NULL,  -- of the decoded samples
    is_searched INTEGER NOT NULL DEFAULT 0,  -- for repeats under other ids
    fingerprint BLOB NOT NULL
);
CREATE INDEX sounds_by_hash ON sounds (audio_hash);
CREATE INDEX sounds_to_search ON sounds (recording) WHERE NOT is_searched;

-- Pairs whose waveforms were compared. `first` is the lower id.
CREATE TABLE comparisons (
    first INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    second INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    is_same INTEGER NOT NULL,
    PRIMARY KEY (first, second)
);
CREATE INDEX comparisons_by_second ON comparisons (second);

-- Mending the ids of a whole corpus would take quadratic time without these.
CREATE INDEX IF NOT EXISTS imported_of_infant ON imported (infant);
CREATE INDEX IF NOT EXISTS tasks_of_infant ON tasks (infant, recording);
CREATE INDEX former_names_of_infant ON former_names (infant);
