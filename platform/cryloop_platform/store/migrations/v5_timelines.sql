-- Format 1 dropped the gaps in a recording, and found an excerpt by the container's own times.
-- Only the audio can tell where that moved a label, so each recording waits here for a check.
CREATE TABLE unchecked_timelines (
    recording INTEGER PRIMARY KEY REFERENCES recordings ON DELETE CASCADE,
    last_task INTEGER NOT NULL,  -- later tasks and statements are on the present timeline
    last_statement INTEGER NOT NULL
);

INSERT INTO unchecked_timelines
SELECT id, (SELECT coalesce(max(id), 0) FROM tasks), (SELECT coalesce(max(id), 0) FROM imported)
FROM recordings;

-- Silence that the recording has and a task's excerpt lacks, in samples on the timeline.
CREATE TABLE excerpt_gaps (
    task TEXT NOT NULL REFERENCES tasks (key) ON DELETE CASCADE,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    PRIMARY KEY (task, start)
);
