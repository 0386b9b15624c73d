BEGIN TRANSACTION;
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
INSERT INTO "answers" VALUES(1,'87fc35179f04e02ffc63d6bf','simulated annotator','simulated annotator','simulated annotator','class',0,NULL,0,NULL,'2027-01-02T09:09:24.652640+00:00');
INSERT INTO "answers" VALUES(2,'e784572dc01ad934b788a7d6','simulated annotator','simulated annotator','simulated annotator','class',0,NULL,0,NULL,'2027-01-02T09:09:24.652666+00:00');
INSERT INTO "answers" VALUES(3,'c1bff8026656261bebdb7068','simulated annotator','simulated annotator','simulated annotator','class',2,NULL,0,NULL,'2027-01-02T09:09:24.652674+00:00');
INSERT INTO "answers" VALUES(4,'d3322b404bac057566adb41d','simulated annotator','simulated annotator','simulated annotator','class',1,NULL,0,NULL,'2027-01-02T09:09:24.652680+00:00');
CREATE TABLE class_names (folded TEXT PRIMARY KEY, class INTEGER NOT NULL REFERENCES classes);
INSERT INTO "class_names" VALUES('cry',0);
INSERT INTO "class_names" VALUES('babble',1);
INSERT INTO "class_names" VALUES('background',2);
CREATE TABLE classes (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
INSERT INTO "classes" VALUES(0,'cry');
INSERT INTO "classes" VALUES(1,'babble');
INSERT INTO "classes" VALUES(2,'background');
CREATE TABLE clips (
        key INTEGER PRIMARY KEY,
        recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
        start INTEGER NOT NULL,
        stop INTEGER NOT NULL,
        metadata TEXT NOT NULL,
        is_cut INTEGER NOT NULL  -- made by the window settings, not given as a span
    );
INSERT INTO "clips" VALUES(1580036300995543005,2,0,32000,'{}',1);
INSERT INTO "clips" VALUES(2757611763503374820,7,0,32000,'{}',1);
INSERT INTO "clips" VALUES(3497145949662934759,1,0,32000,'{}',1);
INSERT INTO "clips" VALUES(3725928159930912240,8,0,32000,'{}',1);
INSERT INTO "clips" VALUES(5760440885796979530,11,0,32000,'{}',1);
INSERT INTO "clips" VALUES(7103803076268196443,3,0,32000,'{}',1);
INSERT INTO "clips" VALUES(7213225780122238487,4,0,32000,'{}',1);
INSERT INTO "clips" VALUES(7385674731655888041,6,0,32000,'{}',1);
INSERT INTO "clips" VALUES(7481766707433061442,12,0,32000,'{}',1);
INSERT INTO "clips" VALUES(7631087368493871781,9,0,32000,'{}',1);
INSERT INTO "clips" VALUES(9020853199376516331,5,0,32000,'{}',1);
INSERT INTO "clips" VALUES(9220848056577565730,10,0,32000,'{}',1);
CREATE TABLE deletions (
        task TEXT NOT NULL REFERENCES tasks (key) ON DELETE CASCADE,
        origin TEXT NOT NULL,
        PRIMARY KEY (task, origin)
    );
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "facts" VALUES('id','"dfdabda0b19d"');
INSERT INTO "facts" VALUES('salt','"70d02f5f584deb1a50f445cc32606c7d"');
INSERT INTO "facts" VALUES('level','"clip"');
INSERT INTO "facts" VALUES('test_infants_owed','0.5');
CREATE TABLE forgotten (digest TEXT PRIMARY KEY);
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
INSERT INTO "imported" VALUES(1,1,'91e4c33818a18b368020f2d7ae0b4560',0,32000,0,NULL,'recordings/known.csv');
CREATE TABLE infants (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL,
        folded TEXT NOT NULL UNIQUE,
        split TEXT CHECK (split IN ('train', 'test')),  -- none until the first recording
        metadata TEXT NOT NULL DEFAULT '{}',
        excluded TEXT
    );
INSERT INTO "infants" VALUES(1,'infant000','infant000','test','{}',NULL);
INSERT INTO "infants" VALUES(2,'infant001','infant001','train','{}',NULL);
INSERT INTO "infants" VALUES(3,'infant002','infant002','train','{}',NULL);
INSERT INTO "infants" VALUES(4,'infant003','infant003','train','{}',NULL);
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
INSERT INTO "recordings" VALUES(1,'91e4c33818a18b368020f2d7ae0b4560',1,'/recordings/audio/infant000/0.wav','64044 1798880962951706364','recordings/audio',32000,'pcm_s16le',16000);
INSERT INTO "recordings" VALUES(2,'0d6443435cdba570bb2f794da2aa10c7',2,'/recordings/audio/infant001/0.wav','64044 1798880962958579049','recordings/audio',32000,'pcm_s16le',16000);
INSERT INTO "recordings" VALUES(3,'4126d6e792a7129ebeb8338b438afd08',3,'/recordings/audio/infant002/0.wav','64044 1798880962963110084','recordings/audio',32000,'pcm_s16le',16000);
INSERT INTO "recordings" VALUES(4,'e855807d3a2a3f2c9144a6ebb0650ee5',4,'/recordings/audio/infant003/0.wav','64044 1798880962967343204','recordings/audio',32000,'pcm_s16le',16000);
INSERT INTO "recordings" VALUES(5,'19c863f154a922b7f95f5d1cd8747d27',1,'/recordings/audio/infant000/1.wav','64044 1798880962953955156','recordings/audio',32000,'pcm_s16le',16000);
INSERT INTO "recordings" VALUES(6,'e260de3c511aef3ea2dbeaf2f66e690b',2,'/recordings/audio/infant001/1.wav','64044 1798880962960779069','recordings/audio',32000,'pcm_s16le',16000);
INSERT INTO "recordings" VALUES(7,'db10e4a3d3a8eca9f43cad219dd75592',3,'/recordings/audio/infant002/1.wav','64044 1798880962964640986','recordings/audio',32000,'pcm_s16le',16000);
INSERT INTO "recordings" VALUES(8,'ceb9eb1629055119aeed4bde4d902eaa',4,'/recordings/audio/infant003/1.wav','64044 1798880962968024390','recordings/audio',32000,'pcm_s16le',16000);
INSERT INTO "recordings" VALUES(9,'7f2a7196a6372b20c097342fc87e1fa1',1,'/recordings/audio/infant000/2.wav','64044 1798880962956721009','recordings/audio',32000,'pcm_s16le',16000);
INSERT INTO "recordings" VALUES(10,'9f55803262ff77ca9933f5ff56014879',2,'/recordings/audio/infant001/2.wav','64044 1798880962962332104','recordings/audio',32000,'pcm_s16le',16000);
INSERT INTO "recordings" VALUES(11,'60cc7ce0658c88f1e9c6513e0a2577a4',3,'/recordings/audio/infant002/2.wav','64044 1798880962966586696','recordings/audio',32000,'pcm_s16le',16000);
INSERT INTO "recordings" VALUES(12,'59ca546dec193f622099edd3a1687fb3',4,'/recordings/audio/infant003/2.wav','64044 1798880962969601030','recordings/audio',32000,'pcm_s16le',16000);
CREATE TABLE rounds (number INTEGER PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "rounds" VALUES(1,'{"round": 1, "at": "2027-01-02T09:09:24.647944+00:00", "seed": 0, "settings": {"classes": ["cry", "babble", "background"], "level": "clip", "seed": 0, "clips": {"whole_up_to_s": 10.0, "window_s": 5.0, "hop_s": 5.0, "test_infants": 0.25}, "cohort": {"merge": {}, "exclude": [], "ranges": {}, "balance": []}, "encoder": {"name": "openai/whisper-base", "layers": [1, 2, 3, 4, 5], "pooling": "loud", "precision": "auto"}, "model": {"kind": "head", "network": "light_cnn", "features": ["mel"], "checkpoint": null, "frozen": false, "input_s": 5.0, "pre_emphasis": 0.0, "dropout": 0.5, "grid": {}}, "training": {"epochs": 20, "max_minutes": null, "batch": 32, "rate": 0.001, "head_rate_factor": 1.0, "weight_decay": 0.0, "schedule": "constant", "anneal_factor": 0.5, "final_rate": 0.0, "patience": null, "keep_best": "loss", "validation_infants": 0.15, "augment": [], "augment_chance": 0.2, "precision": "auto"}, "pseudo": {"method": "default", "threshold": 0.85}, "selection": {"strategy": "default", "batch": 4, "test_share": 0.2}, "team": {"overlap_share": 0.1, "gold_share": 0.1, "propose_regions": true}, "search": {}}, "versions": {"cryloop": "0.1.0", "torch": "2.14.1", "transformers": "5.27.1", "lightning": "2.6.6", "timm": "1.0.32", "faiss-cpu": "1.16.1", "scikit-learn": "1.9.1", "numpy": "2.4.6", "av": "18.1.1"}, "last_answer": 0, "news": [0, 1, 12, 3, null, null], "labels": 0, "labels_by_class": {"cry": 0, "babble": 0, "background": 0}, "training_infants": 0, "test_labels": 1, "answers": {}, "expert_minutes": 0.0, "answers_a_day": 0, "agreement": null, "has_model": false, "generations": [], "score": null, "pseudo": null, "queued": {"train": 3, "test": 1, "gold": 0, "reserve": 0, "adjudication": 0}, "queue_depth": 4, "movement": null, "seconds": 0.6293696020002244}');
INSERT INTO "rounds" VALUES(2,'{"round": 2, "at": "2027-01-02T09:09:24.701479+00:00", "seed": 0, "settings": {"classes": ["cry", "babble", "background"], "level": "clip", "seed": 0, "clips": {"whole_up_to_s": 10.0, "window_s": 5.0, "hop_s": 5.0, "test_infants": 0.25}, "cohort": {"merge": {}, "exclude": [], "ranges": {}, "balance": []}, "encoder": {"name": "openai/whisper-base", "layers": [1, 2, 3, 4, 5], "pooling": "loud", "precision": "auto"}, "model": {"kind": "head", "network": "light_cnn", "features": ["mel"], "checkpoint": null, "frozen": false, "input_s": 5.0, "pre_emphasis": 0.0, "dropout": 0.5, "grid": {}}, "training": {"epochs": 20, "max_minutes": null, "batch": 32, "rate": 0.001, "head_rate_factor": 1.0, "weight_decay": 0.0, "schedule": "constant", "anneal_factor": 0.5, "final_rate": 0.0, "patience": null, "keep_best": "loss", "validation_infants": 0.15, "augment": [], "augment_chance": 0.2, "precision": "auto"}, "pseudo": {"method": "default", "threshold": 0.85}, "selection": {"strategy": "default", "batch": 4, "test_share": 0.2}, "team": {"overlap_share": 0.1, "gold_share": 0.1, "propose_regions": true}, "search": {}}, "versions": {"cryloop": "0.1.0", "torch": "2.14.1", "transformers": "5.27.1", "lightning": "2.6.6", "timm": "1.0.32", "faiss-cpu": "1.16.1", "scikit-learn": "1.9.1", "numpy": "2.4.6", "av": "18.1.1"}, "last_answer": 4, "news": [4, 1, 12, 3, null, null], "labels": 3, "labels_by_class": {"cry": 1, "babble": 1, "background": 1}, "training_infants": 3, "test_labels": 2, "answers": {"test": 1, "train": 3}, "expert_minutes": 0.0, "answers_a_day": 0, "agreement": null, "has_model": true, "generations": [{"score": {"scored": 2, "infants": {"cry": 1, "babble": 0, "background": 0}, "balanced_accuracy": null, "withheld": "under 5 test infants in a class (1 in cry, 0 in babble, 0 in background)"}, "pseudo": {"pool": 6, "accepted": {"cry": 0, "babble": 0, "background": 0}, "by_source": {}, "confidence": [0, 0, 0, 0, 0, 0, 0, 5, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]}}, {"score": {"scored": 2, "infants": {"cry": 1, "babble": 0, "background": 0}, "balanced_accuracy": null, "withheld": "under 5 test infants in a class (1 in cry, 0 in babble, 0 in background)"}, "pseudo": {"pool": 6, "accepted": {"cry": 1, "babble": 1, "background": 1}, "by_source": {"recordings/audio": {"background": 1, "cry": 1, "babble": 1}}, "confidence": [0, 0, 0, 0, 0, 0, 0, 1, 3, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0]}}], "score": {"scored": 2, "infants": {"cry": 1, "babble": 0, "background": 0}, "balanced_accuracy": null, "withheld": "under 5 test infants in a class (1 in cry, 0 in babble, 0 in background)"}, "pseudo": {"pool": 6, "accepted": {"cry": 1, "babble": 1, "background": 1}, "by_source": {"recordings/audio": {"background": 1, "cry": 1, "babble": 1}}, "confidence": [0, 0, 0, 0, 0, 0, 0, 1, 3, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0]}, "queued": {"train": 3, "test": 1, "gold": 0, "reserve": 0, "adjudication": 0}, "queue_depth": 4, "movement": null, "seconds": 0.07583564900005513}');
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
INSERT INTO "tasks" VALUES(1,'87fc35179f04e02ffc63d6bf',1,'test',1,'7f2a7196a6372b20c097342fc87e1fa1',0,32000,1,0,NULL);
INSERT INTO "tasks" VALUES(2,'e784572dc01ad934b788a7d6',1,'train',3,'60cc7ce0658c88f1e9c6513e0a2577a4',0,32000,1,0,NULL);
INSERT INTO "tasks" VALUES(3,'c1bff8026656261bebdb7068',1,'train',4,'ceb9eb1629055119aeed4bde4d902eaa',0,32000,1,0,NULL);
INSERT INTO "tasks" VALUES(4,'d3322b404bac057566adb41d',1,'train',2,'0d6443435cdba570bb2f794da2aa10c7',0,32000,1,0,NULL);
INSERT INTO "tasks" VALUES(5,'584f429b1c3b733b1e46078e',2,'train',4,'e855807d3a2a3f2c9144a6ebb0650ee5',0,32000,1,0,NULL);
INSERT INTO "tasks" VALUES(6,'72ac8206a7a37a8598fc60a7',2,'train',3,'db10e4a3d3a8eca9f43cad219dd75592',0,32000,1,0,NULL);
INSERT INTO "tasks" VALUES(7,'acc3bedc6f5921d5b2e80a60',2,'train',2,'e260de3c511aef3ea2dbeaf2f66e690b',0,32000,1,0,NULL);
INSERT INTO "tasks" VALUES(8,'a362770adde4eb36e2942c5c',2,'test',1,'19c863f154a922b7f95f5d1cd8747d27',0,32000,1,0,NULL);
CREATE TRIGGER splits_are_fixed BEFORE UPDATE OF split ON infants WHEN old.split IS NOT NULL
        BEGIN SELECT RAISE(ABORT, 'an infant never changes its split'); END;
CREATE INDEX recordings_of_infant ON recordings (infant);
CREATE INDEX clips_of_recording ON clips (recording);
CREATE INDEX answers_of_task ON answers (task);
CREATE TRIGGER answers_are_kept BEFORE UPDATE ON answers
        BEGIN SELECT RAISE(ABORT, 'an edit appends a revision'); END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('infants',4);
INSERT INTO "sqlite_sequence" VALUES('recordings',12);
INSERT INTO "sqlite_sequence" VALUES('imported',1);
INSERT INTO "sqlite_sequence" VALUES('tasks',8);
INSERT INTO "sqlite_sequence" VALUES('answers',4);
COMMIT;
PRAGMA user_version = 1;
