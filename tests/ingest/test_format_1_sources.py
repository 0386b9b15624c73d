"""Stores of the first format, which knew a source by the last two parts of its path."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cryloop import Project
from cryloop_platform.data.windowing import clip_key
from cryloop_platform.store.migrations import MIGRATIONS
from cryloop_platform.system.files import file_hash, file_stamp
from tests.support import first_release
from tests.support.audio import noise
from tests.support.projects import exported, write_manifest

SECOND = (0, 16_000)


def first_format(folder, level, rows, excluded=()):
    """Opens a project that holds rows of (path, infant, source, class id) as format 1 did."""
    folder.mkdir()
    (folder / "cryloop.yaml").write_text(f"classes: [cry, not_cry]\nlevel: {level}\n")
    with closing(sqlite3.connect(folder / "cryloop.db")) as db, db:
        db.executescript(MIGRATIONS[0].read_text() + "; PRAGMA user_version = 1")
        facts = {"id": '"1"', "salt": '"1"', "level": f'"{level}"'}
        db.executemany("INSERT INTO facts VALUES (?, ?)", facts.items())
        for number, (path, name, source, class_id) in enumerate(rows, 1):
            content, reason = file_hash(noise(path)), "typo" if name in excluded else None
            db.execute(
                "INSERT INTO infants VALUES (?, ?, ?, 'train', '{}', ?)",
                (number, name, name, reason),
            )
            db.execute(
                "INSERT INTO recordings VALUES (?1, ?2, ?1, ?3, ?4, ?5, 16000, 'pcm_s16le', 16000)",
                (number, content, str(path), file_stamp(path), source),
            )
            db.execute(
                "INSERT INTO clips VALUES (?, ?, ?, ?, '{}', 1)",
                (clip_key(content, SECOND), number, *SECOND),
            )
            subject = (None, None, None) if level == "infant" else (content, *SECOND)
            if class_id is not None:
                db.execute(
                    "INSERT INTO imported VALUES (NULL, ?, ?, ?, ?, ?, NULL, ?)",
                    (number, *subject, class_id, source),
                )
        for class_id, name in enumerate(("cry", "not_cry")):
            db.execute("INSERT INTO classes VALUES (?, ?)", (class_id, name))
            db.execute("INSERT INTO class_names VALUES (?, ?)", (name, class_id))
    return Project(folder)


@pytest.mark.parametrize("level", ["clip", "infant"])
def test_one_of_two_sources_with_one_short_name_withdraws_only_its_own(tmp_path, level):
    rows = [
        (tmp_path / site / "data" / f"{name}.wav", name, "data/m.csv", 0)
        for site, name in (("north", "a"), ("north", "b"), ("south", "c"))
    ]
    project = first_format(tmp_path / "p", level, rows)
    result = project.ingest(
        write_manifest(tmp_path / "north/data/m.csv", [("a.wav", "a", "not_cry")])
    )
    assert (result["changed"], result["withdrawn"]["labels"], result["skipped"]) == (1, 1, [])
    assert [row[1:3] for row in exported(project)] == [("a", "not_cry"), ("c", "cry")]


@pytest.mark.parametrize("level", ["clip", "infant"])
@pytest.mark.parametrize("by_table", [False, True])
def test_an_exclusion_ends_when_its_typo_is_mended(tmp_path, level, by_table):
    rows = [(tmp_path / "data/a.wav", "a", "data/m.csv", None)]
    project = first_format(tmp_path / "p", level, rows, excluded=["a"])
    assert project.status()["excluded_infants"] == 1
    path = write_manifest(tmp_path / "data/m.csv", [("a.wav", "a", "cry")])
    project.ingest(**{"infants" if by_table else "source": path})
    assert project.status()["labels"]["cry"] == 1


def test_labels_outlast_an_ingest_that_lacks_the_options_that_gave_them(tmp_path):
    rows = [(tmp_path / "study/audio/a/0.wav", "a", "study/audio", 0)]
    project = first_format(tmp_path / "p", "clip", rows)
    result = project.ingest(tmp_path / "study/audio", infant_from="folder")
    assert "sources withdraw" in result["remarks"][0]["reason"]
    assert project.status()["labels"]["cry"] == 1


def test_the_first_releases_study_takes_corrections(tmp_path, monkeypatch):
    monkeypatch.chdir(first_release.unpack(tmp_path))
    project = Project("ward")
    before = project.status()["labels"]
    result = project.ingest("manifest.csv", infants="infants.csv")
    assert (result["labels"], result["clips"], result["changes"]) == (0, 0, [])
    assert project.status()["labels"] == before
    assert not any(source.is_from_format_1 for source in project.store.sources.all())

    manifest = Path("manifest.csv")
    manifest.write_text(manifest.read_text().replace("0.wav,infant000,cry", "0.wav,infant000,"))
    assert project.ingest(manifest)["withdrawn"]["labels"] == 1
