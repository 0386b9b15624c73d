from dataclasses import replace

import numpy as np
import pytest

from cryloop_platform.data.levels import LEVELS
from cryloop_platform.store.records import Label, Region


@pytest.mark.parametrize(("name", "tasks"), [("clip", 160), ("infant", 40), ("region", 160)])
def test_a_level_offers_each_subject_once(project, name, tasks):
    level, corpus = LEVELS[name], project.corpus()
    vectors = np.random.default_rng(0).normal(size=(len(corpus), 3))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    candidates = level.candidates(corpus, vectors, np.full((len(corpus), 2), 0.5))
    for rows in (candidates.rows, level.test_order(corpus)):
        assert len({level.subject(corpus, row) for row in rows}) == len(rows) == tasks
    assert len(np.unique(level.units(corpus))) == tasks
    assert np.allclose(np.linalg.norm(candidates.vectors, axis=1), 1)
    assert np.allclose(candidates.proba, np.full((tasks, 2), 0.5))


def test_one_marked_region_can_train_where_one_class_cannot(project):
    rows = project.labelled()
    rows.y[0] = rows.units[0] = 0
    subject = rows.corpus.subject(0)
    empty = replace(rows, reviews={subject.recording: [Label(subject, None, ())]})
    review = Label(subject, None, (Region(0, 800, 1), Region(1600, 2400, 1)))
    marked = replace(rows, reviews={subject.recording: [review]})
    region = LEVELS["region"]
    assert region.can_train(marked)
    assert not region.can_train(empty) and not LEVELS["clip"].can_train(marked)
    assert region.class_counts(marked, ["a", "b"]) == {"a": 0, "b": 2}
    assert region.labels_spent(marked, ["a", "b"]) == {"reviewed": 1}
