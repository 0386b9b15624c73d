"""A round is due when anything has changed that it depends on."""

import pytest

from cryloop import Project
from tests.support.annotators import Silent
from tests.support.projects import write_manifest


def test_a_changed_setting_or_a_withdrawn_label_makes_a_round_due(labelled_project):
    folder, annotator = labelled_project.folder, Silent()
    assert labelled_project.round(annotator) and not labelled_project.round(annotator)
    assert not Project(folder, overrides=["descriptions={cry: a cry}"]).round(annotator)

    changed = Project(folder, overrides=["pseudo.method=none"])
    assert changed.round(annotator) and not changed.round(annotator)

    source = folder.parent / "some.csv"
    source.write_text("".join(source.read_text().splitlines(keepends=True)[:-1]))
    changed.ingest(source)
    assert changed.round(annotator)


@pytest.mark.parametrize("setting", ["cohort.exclude=[jaundice]", "cohort.ranges={age: [0, 9]}"])
def test_an_infant_who_leaves_the_cohort_leaves_the_queue(project, tmp_path, setting):
    annotator = Silent()
    project.round(annotator)
    leaver = next(iter(annotator.lacking)).subject.infant
    diagnosis = "jaundice" if "exclude" in setting else ""
    rows = [
        (name, diagnosis, 90) if infant == leaver else (name, "", 5)
        for infant, name in project.store.infants.names().items()
    ]
    narrowed = Project(project.folder, overrides=[setting])
    narrowed.ingest(infants=write_manifest(tmp_path / "t.csv", rows, "infant,diagnosis,age"))
    assert narrowed.round(annotator)
    assert annotator.lacking and leaver not in {task.subject.infant for task in annotator.lacking}
