-- Sources own what they say. Clips, exclusions and metadata are worked out from `imported`.

CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL CHECK (kind IN ('recordings', 'infants', 'gold')),
    path TEXT NOT NULL,  -- absolute, or the end of it that format 1 kept
    name TEXT NOT NULL,
    rank INTEGER NOT NULL,  -- the lowest counts where sources disagree
    options TEXT NOT NULL DEFAULT '{}',
    UNIQUE (kind, path)
);

ALTER TABLE imported RENAME TO old_imported;

-- With no recording, a row is about the infant. With regions, the span is what was reviewed.
CREATE TABLE imported (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL REFERENCES sources,
    infant INTEGER NOT NULL REFERENCES infants ON DELETE CASCADE,
    recording TEXT,
    start INTEGER,
    stop INTEGER,
    clips TEXT,  -- those that the row asks for: 'windows', 'span' or none
    class INTEGER REFERENCES classes,
    regions TEXT,
    excluded TEXT,
    metadata TEXT NOT NULL DEFAULT '{}',
    annotation TEXT,  -- the stamp and the path of the annotation file that it was read from
    is_withdrawn INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX imported_of_topic ON imported (recording, infant);
CREATE INDEX imported_of_source ON imported (source);
CREATE INDEX imported_withdrawn ON imported (id) WHERE is_withdrawn;
CREATE INDEX imported_exclusions ON imported (recording, start) WHERE excluded IS NOT NULL;

-- A source's path may name an infant, so it goes with the last infant that it spoke of.
CREATE TRIGGER sources_go_with_their_infants AFTER DELETE ON infants BEGIN
    DELETE FROM sources WHERE NOT EXISTS (SELECT 1 FROM imported WHERE source = sources.id);
END;

-- Format 1 knew a manifest or a folder by two parts of its path, and a table by its name.
INSERT INTO sources (kind, path, name, rank)
SELECT
    CASE WHEN source = 'gold' THEN 'gold' WHEN instr(source, '/') THEN 'recordings' ELSE 'infants' END,
    source, source, 0
FROM old_imported GROUP BY source ORDER BY min(id);

INSERT OR IGNORE INTO sources (kind, path, name, rank)
SELECT 'recordings', source, source, 0 FROM recordings GROUP BY source ORDER BY min(id);

-- The latest label of each subject counted.
INSERT INTO imported (id, source, infant, recording, start, stop, class, regions, is_withdrawn)
SELECT o.id, (SELECT min(id) FROM sources WHERE path = o.source),
    infant, recording, start, stop, class, regions,
    o.id < max(o.id) OVER (PARTITION BY infant, recording, start, stop, o.source = 'gold')
FROM old_imported o;

DROP TABLE old_imported;

-- A span came from the source of its label or, with no label, from that of its recording.
CREATE TEMP TABLE labellers AS
SELECT recording, start, stop, source FROM imported JOIN sources s ON s.id = source
WHERE kind = 'recordings' AND NOT is_withdrawn;
CREATE INDEX temp.labellers_of_span ON labellers (recording, start, stop);

INSERT INTO imported (source, infant, recording, start, stop, clips, metadata)
SELECT coalesce(l.source, s.id), infant, hash, c.start, c.stop, 'span', c.metadata
FROM clips c JOIN recordings r ON r.id = c.recording
JOIN sources s ON s.kind = 'recordings' AND s.path = r.source
LEFT JOIN labellers l ON l.recording = hash AND l.start = c.start AND l.stop = c.stop
WHERE NOT is_cut;

DROP TABLE labellers;

INSERT INTO imported (source, infant, recording, start, stop, clips, metadata)
SELECT s.id, infant, hash, 0, samples, 'windows', min(c.metadata)
FROM clips c JOIN recordings r ON r.id = c.recording
JOIN sources s ON s.kind = 'recordings' AND s.path = r.source
WHERE is_cut GROUP BY r.id;

-- Format 1 did not note which file gave an infant's columns or exclusion.
INSERT INTO sources (kind, path, name, rank)
SELECT 'infants', '(an earlier table)', '(an earlier table)', 0
WHERE EXISTS (SELECT 1 FROM infants WHERE metadata != '{}' OR excluded IS NOT NULL);

INSERT INTO imported (source, infant, metadata)
SELECT s.id, i.id, metadata FROM infants i JOIN sources s ON s.path = '(an earlier table)'
WHERE metadata != '{}';

INSERT INTO imported (source, infant, excluded)
SELECT s.id, i.id, excluded FROM infants i JOIN sources s ON s.path = '(an earlier table)'
WHERE excluded IS NOT NULL;
