"""After any edits, ingesting again gives what a fresh ingest gives."""

import json
import random

import pytest

from cryloop import Project
from tests.support.audio import noise
from tests.support.projects import write_manifest

CLASSES = ["cry", "babble"]
LABELS = ["", *CLASSES, *CLASSES, "noise"]
INFANTS = ["anna", "ben", "cora"]
FILES = [f"{infant}/{take}.wav" for infant in INFANTS for take in ("short", "long")]
SPANS = [("", ""), (0.1, 0.5), (0.1, 0.52), (0.4, 0.9)]
STEPS = 10


class Study:
    """A folder with annotation files, two manifests and a table of infants, edited at random."""

    def __init__(self, home, level, seed):
        self.home, self.level, self.random = home, level, random.Random(seed)
        for name in FILES:
            noise(home / "audio" / name, 3 if "long" in name else 1)
        self.names = {"a": "a.csv", "b": "b.csv", "table": "infants.csv"}
        # By file and span: the label, and a column of metadata.
        self.rows = {key: {(name, SPANS[0]): self.cells() for name in FILES} for key in "ab"}
        self.table = {infant: self.cells() for infant in INFANTS}
        self.window_s, self.hidden = 1, None
        self.save()

    def cells(self):
        return self.random.choice(LABELS), self.random.choice(["", "3", "40"])

    def overrides(self):
        windows = [f"clips.{name}={self.window_s}" for name in ("window_s", "hop_s")]
        return ["cohort.exclude=[noise]", "clips.whole_up_to_s=1", *windows]

    def save(self):
        for key, rows in self.rows.items():
            lines, diagnoses = [], {}
            for (name, span), (label, age) in rows.items():
                infant = name.partition("/")[0]
                if self.level == "infant":  # two labels for one infant would be refused
                    label = diagnoses.setdefault(infant, label)
                lines.append((f"audio/{name}", infant, *span, label, age))
            write_manifest(self.home / self.names[key], lines, "path,infant,start,end,label,age")
        lines = [(infant, *cells) for infant, cells in self.table.items()]
        write_manifest(self.home / self.names["table"], lines, "infant,diagnosis,weight")

    def ingest_into(self, project):
        project = Project(project.folder, overrides=self.overrides())
        results = [project.ingest(self.home / "audio", infant_from="folder")]
        results += [project.ingest(self.home / self.names[key]) for key in "ab"]
        return [*results, project.ingest(infants=self.home / self.names["table"])]

    def edit(self):
        """Makes a few edits, or one move: a source that is gone is known by what it still says."""
        if self.random.random() < 0.25:
            self.random.choice([self.rename_source, self.move_all])()
        else:
            edits = [self.set_row] * 3 + [self.drop_row, self.annotate, self.annotate]
            edits += [self.edit_table, self.hide_or_return_audio, self.change_windows]
            for edit in self.random.choices(edits, k=3):
                edit()
        self.save()

    def set_row(self):
        rows = self.rows[self.random.choice("ab")]
        rows[self.random.choice(FILES), self.random.choice(SPANS)] = self.cells()

    def drop_row(self):
        rows = self.rows[self.random.choice("ab")]
        if len(rows) > 3:
            del rows[self.random.choice(list(rows))]

    def annotate(self):
        path = (self.home / "audio" / self.random.choice(FILES)).with_suffix(".txt")
        spans = self.random.sample(SPANS[1:], self.random.randrange(3))
        lines = [f"{start}\t{end}\t{self.random.choice(LABELS[1:])}\n" for start, end in spans]
        path.write_text("".join(lines))
        if not lines:
            path.unlink()

    def edit_table(self):
        infant = self.random.choice(INFANTS)
        self.table[infant] = self.cells()
        if len(self.table) > 1 and self.random.random() < 0.4:
            del self.table[infant]

    def hide_or_return_audio(self):
        if self.hidden:
            (self.home / "hidden").rename(self.home / "audio" / self.hidden)
            self.hidden = None
        else:
            self.hidden = self.random.choice(FILES)
            (self.home / "audio" / self.hidden).rename(self.home / "hidden")

    def change_windows(self):
        self.window_s = self.random.choice([0.5, 1, 1.5])

    def rename_source(self):
        key = self.random.choice(list(self.names))
        (self.home / self.names[key]).unlink()
        self.names[key] = f"new-{self.names[key]}"

    def move_all(self):
        self.home = self.home.rename(self.home.with_name(f"{self.home.name}+"))


def contents(project):
    """Returns every clip with its label and columns, and every review, with no id in them."""
    labelled = project.labelled()
    corpus, names = labelled.corpus, project.store.infants.names()
    clips = {
        (
            corpus.recording(row).path,
            corpus.subject(row).span,
            names[corpus.infants[row]],
            int(labelled.y[row]),
            json.dumps(columns | {"source": ""}, sort_keys=True),
        )
        for row, columns in enumerate(corpus.metadata(project.store))
    }
    reviews = {
        (content, review.subject.span, review.regions)
        for content, own in labelled.reviews.items()
        for review in own
    }
    status = project.status()
    return clips, reviews, [status[name] for name in ("labels", "infants", "excluded_infants")]


@pytest.mark.parametrize("level", ["clip", "infant", "region"])
@pytest.mark.parametrize("seed", [0, 1, 2, 10])
def test_ingesting_again_equals_a_fresh_ingest(tmp_path, level, seed):
    study = Study(tmp_path / "study", level, f"{level} {seed}")
    project = Project.init(tmp_path / "kept", CLASSES, level)
    study.ingest_into(project)
    for step in range(STEPS):
        study.edit()
        study.ingest_into(project)
        fresh = Project.init(tmp_path / f"fresh{step}", CLASSES, level)
        study.ingest_into(fresh)
        assert contents(project) == contents(fresh), f"after step {step}"

    revision = project.store.labels.revision()
    for result in study.ingest_into(project):
        assert not result["changes"] and not any(result["withdrawn"].values())
    assert project.store.labels.revision() == revision
