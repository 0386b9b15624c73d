CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Every name that a class has had, so that an answer given before a renaming still finds it.
CREATE TABLE classes (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE class_names (folded TEXT PRIMARY KEY, class INTEGER NOT NULL REFERENCES classes);

CREATE TABLE infants (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    folded TEXT NOT NULL UNIQUE,
    split TEXT CHECK (split IN ('train', 'test')),  -- none until the first recording
    metadata TEXT NOT NULL DEFAULT '{}',
    excluded TEXT
);
CREATE TRIGGER splits_are_fixed BEFORE UPDATE OF split ON infants WHEN old.split IS NOT NULL
    BEGIN SELECT RAISE(ABORT, 'an infant never changes its split'); END;

CREATE TABLE recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    hash TEXT NOT NULL UNIQUE,
    infant INTEGER NOT NULL REFERENCES infants ON DELETE CASCADE,
    path TEXT NOT NULL,
    stamp TEXT NOT NULL,  -- size and time of change: an untouched file is not read again
    source TEXT NOT NULL,
    samples INTEGER NOT NULL,
    codec TEXT NOT NULL,
    sample_rate INTEGER NOT NULL
);
CREATE INDEX recordings_of_infant ON recordings (infant);

-- Times are samples at 16 kHz throughout. A clip's key is a hash of its recording and its times.
CREATE TABLE clips (
    key INTEGER PRIMARY KEY,
    recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    metadata TEXT NOT NULL,
    is_cut INTEGER NOT NULL  -- made by the window settings, not given as a span
);
CREATE INDEX clips_of_recording ON clips (recording);

-- With no recording, a label or a task is about the infant. With regions, the span is what was reviewed.
CREATE TABLE imported (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    infant INTEGER NOT NULL REFERENCES infants ON DELETE CASCADE,
    recording TEXT,
    start INTEGER,
    stop INTEGER,
    class INTEGER REFERENCES classes,
    regions TEXT,
    source TEXT NOT NULL
);

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    round INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    infant INTEGER NOT NULL REFERENCES infants ON DELETE CASCADE,
    recording TEXT,
    start INTEGER,
    stop INTEGER,
    wanted INTEGER NOT NULL,
    is_doubted INTEGER NOT NULL,  -- asked again because its label looked wrong
    proposal TEXT
);

CREATE TABLE answers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    task TEXT NOT NULL REFERENCES tasks (key) ON DELETE CASCADE,
    origin TEXT NOT NULL,  -- the same for all revisions of one answer
    annotator TEXT NOT NULL,
    editor TEXT NOT NULL,
    verdict TEXT NOT NULL,
    class INTEGER REFERENCES classes,
    regions TEXT,
    was_proposed INTEGER NOT NULL,
    seconds REAL,
    answered_at TEXT NOT NULL
);
CREATE INDEX answers_of_task ON answers (task);
CREATE TRIGGER answers_are_kept BEFORE UPDATE ON answers
    BEGIN SELECT RAISE(ABORT, 'an edit appends a revision'); END;
CREATE TABLE deletions (
    task TEXT NOT NULL REFERENCES tasks (key) ON DELETE CASCADE,
    origin TEXT NOT NULL,
    PRIMARY KEY (task, origin)
);

CREATE TABLE rounds (number INTEGER PRIMARY KEY, record TEXT NOT NULL);

-- Salted hashes of the ids and recordings of infants who were forgotten.
CREATE TABLE forgotten (digest TEXT PRIMARY KEY);
