"""Labels stored in format 1 keep pointing at their sound, where the timeline has changed."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from cryloop import Project
from cryloop.studies.study import load_study
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.vector_cache import VectorCache
from cryloop_platform.data.windowing import clip_key
from cryloop_platform.io import audio
from cryloop_platform.io.audio import RATE
from cryloop_platform.io.audio.findings import Findings
from cryloop_platform.store import migrations
from cryloop_platform.store.records import Region
from cryloop_platform.system.files import file_hash, file_stamp
from tests.support.audio import noise
from tests.support.containers import beep, copied, loud_span_s, recorded


def stored_project(folder, path, *, task_s, imported_s=None, regions_s=None):
    """A format 1 project with one recording and one answer. Times are as that version counted."""
    level = "region" if regions_s else "clip"
    folder.mkdir()
    (folder / "cryloop.yaml").write_text(f"level: {level}\nclasses: [cry, not_cry]\n")
    info = audio.inspect(path, findings=(findings := Findings()))
    samples = info.samples - round(sum(gap.length_s for gap in findings.gaps) * RATE)
    content, task = file_hash(path), [time * RATE for time in task_s]
    regions = regions_s and json.dumps([[start * RATE, end * RATE, 0] for start, end in regions_s])
    verdict = ("regions", None, regions) if regions else ("class", 0, None)
    rows = {
        "facts": [("id", '"abc"'), ("salt", '"def"'), ("level", f'"{level}"')],
        "classes": [(0, "cry"), (1, "not_cry")],
        "class_names": [("cry", 0), ("not_cry", 1)],
        "infants": [(1, "anna", "anna", "train", "{}", None)],
        "recordings": [
            (1, content, 1, str(path), file_stamp(path), "a/b", samples, info.codec, RATE)
        ],
        "clips": [(clip_key(content, task), 1, *task, "{}", 0)],
        "tasks": [(1, "t", 1, "train", 1, content, *task, 1, 0, None)],
        "answers": [(1, "t", "1", "a@b.c", "a@b.c", *verdict, 0, 1.0, "2025-01-01")],
    }
    if imported_s:
        rows["imported"] = [(1, 1, content, *(time * RATE for time in imported_s), 0, None, "a/b")]
    with closing(sqlite3.connect(folder / "cryloop.db")) as db, db:
        db.executescript(migrations.MIGRATIONS[0].read_text() + "PRAGMA user_version = 1;")
        for table, values in rows.items():
            db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(values[0]))})", values)
    keys = np.array([clip_key(content, task)])
    VectorCache(folder / "cache/vectors/encoder").add(keys, np.ones((1, 4)))
    return lambda: VectorCache(folder / "cache/vectors/encoder").holds(keys).all()


def assert_is_the_beep(path, span):
    (wave,) = audio.read_spans(path, [span])
    assert len(wave) == RATE and loud_span_s(wave) == pytest.approx((0, 1), abs=0.03)


@pytest.fixture
def call(tmp_path):
    """A beep that format 1 had at 4 to 5 s, after a gap of 2 s."""
    return recorded(tmp_path / "call.mp4", beep(6, RATE, 4), RATE, "aac", gap=(2, 2))


def test_an_answer_and_a_label_move_past_a_gap(tmp_path, call):
    has_vector = stored_project(tmp_path / "p", call, task_s=(4, 5), imported_s=(4, 5))
    Project(tmp_path / "p")
    project = Project(tmp_path / "p")  # a second opening moves nothing further
    (task,), (subject,) = project.store.tasks.all(), project.store.labels.current()
    assert task.subject == subject == project.corpus().subject(0)
    assert_is_the_beep(call, subject.span)
    assert project.labelled().y.tolist() == [0] and not has_vector()


def test_regions_move_and_stay_moved_when_label_studio_sends_them_again(tmp_path, call):
    stored_project(tmp_path / "p", call, task_s=(1, 5), regions_s=[(4, 5)])
    store = Project(tmp_path / "p").store
    (answer,) = store.answers.all()
    assert_is_the_beep(call, answer.regions[0][:2])
    as_drawn = replace(answer, regions=(Region(4 * RATE, 5 * RATE, 0),))
    assert store.answers.record([as_drawn]) == 0


@pytest.mark.parametrize("name", ["trimmed.flac", "late.mov", "late.oga"])
def test_an_answer_moves_to_the_excerpt_that_was_played(tmp_path, name):
    if name == "trimmed.flac":
        whole = recorded(tmp_path / "whole.flac", beep(14, RATE, 10), RATE, "flac")
        path = copied(whole, tmp_path / name, lambda time: time >= 4)
    else:
        codec = "flac" if name == "late.oga" else "pcm_s16le"
        path = recorded(tmp_path / name, beep(10, RATE, 6), RATE, codec, start_s=4)
    # The excerpt came from the container's 10 s, and the label file counted samples.
    has_vector = stored_project(tmp_path / "p", path, task_s=(10, 11), imported_s=(6, 7))
    store = Project(tmp_path / "p").store
    assert_is_the_beep(path, store.tasks.all()[0].subject.span)
    assert [subject.span for subject in store.labels.current()] == [(6 * RATE, 7 * RATE)]
    assert not has_vector()


def test_an_excerpt_that_was_counted_from_before_a_gap_moves_past_it(tmp_path):
    path = recorded(tmp_path / "a.mkv", beep(8, RATE, 6), RATE, "flac", gap=(1, 2))
    # The seek for 3 s lands on the first cluster, from which 6 s of samples lead to the beep.
    stored_project(tmp_path / "p", path, task_s=(6, 7))
    assert_is_the_beep(path, Project(tmp_path / "p").store.tasks.all()[0].subject.span)


def test_a_recording_that_is_away_is_checked_when_it_is_back(tmp_path, call):
    stored_project(tmp_path / "p", call, task_s=(4, 5))
    away = call.rename(tmp_path / "away")
    assert Project(tmp_path / "p").store.tasks.all()[0].subject.start == 4 * RATE
    away.rename(call)
    assert_is_the_beep(call, Project(tmp_path / "p").store.tasks.all()[0].subject.span)


def test_only_audio_that_decodes_differently_loses_its_vectors(tmp_path):
    left = beep(3, RATE, 1)[0]
    for path, is_kept in (
        (noise(tmp_path / "plain.wav", 3), True),
        (recorded(tmp_path / "stereo.mp3", [left, left], RATE, "libmp3lame"), True),
        (recorded(tmp_path / "opposed.wav", [left, -left], RATE, "pcm_s16le"), False),
    ):
        has_vector = stored_project(tmp_path / path.stem, path, task_s=(1, 2))
        store = Project(tmp_path / path.stem).store
        assert store.tasks.all()[0].subject.span == (RATE, 2 * RATE)
        assert has_vector() == is_kept and not store.timelines.unchecked()


def test_a_study_does_not_reuse_an_earlier_vector_of_changed_audio(tmp_path):
    left = beep(3, RATE, 1)[0]
    paths = [
        noise(tmp_path / "a.wav", 3),
        recorded(tmp_path / "b.wav", [left, -left], RATE, "pcm_s16le"),
    ]
    (manifest := tmp_path / "m.csv").write_text("path,infant,label\na.wav,A,x\nb.wav,B,y\n")
    keys = np.array([clip_key(file_hash(path), (0, 3 * RATE)) for path in paths])
    cache = VectorCache(tmp_path / "out/cache/vectors/encoder")
    for expected in ([True, False], [True, True]):
        cache.add(keys, np.ones((2, 4)))
        load_study(manifest, Settings(), tmp_path / "out")
        assert cache.holds(keys).tolist() == expected
