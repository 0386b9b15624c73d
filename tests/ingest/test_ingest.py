import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as draw

from cryloop import Project, UserError
from cryloop_platform.data.cohort import balanced
from tests.support.audio import noise
from tests.support.projects import exported, write_manifest
from tests.support.sql import sql


@pytest.fixture
def ward(tmp_path):
    return Project.init(tmp_path / "ward", ["cry", "bébé noise"])


def test_a_messy_folder(tmp_path, ward):
    good = noise(tmp_path / "in/anna/é #1 50%.WAV")
    noise(tmp_path / "in/ben/night.wav", 23)
    noise(tmp_path / "in/ben/blip.wav", 0.03)
    shutil.copy(good, tmp_path / "in/anna/é copy.wav")
    shutil.copy(good, tmp_path / "in/ben/same.wav")
    (tmp_path / "in/ben/half.wav").write_bytes(noise(tmp_path / "whole.wav").read_bytes()[:16_044])
    for name, content in {
        "empty.wav": "",
        "text.mp3": "no audio",
        ".DS_Store": "x",
        "._a.wav": "x",
        "Thumbs.db": "x",
        "a.pdf": "x",
    }.items():
        (tmp_path / "in/ben" / name).write_text(content)

    result = ward.ingest(tmp_path / "in", infant_from="folder")
    reasons = {row["path"].rpartition("/")[2]: row["reason"] for row in result["skipped"]}
    assert (result["added"], result["clips"]) == (3, 1 + 5 + 1)
    assert reasons.keys() == {
        "blip.wav",
        "é copy.wav",
        "same.wav",
        "empty.wav",
        "text.mp3",
        "a.pdf",
    }
    assert (
        "40 ms" in reasons["blip.wav"]
        and "duplicate" in reasons["é copy.wav"]
        and "unreadable" in reasons["text.mp3"]
    )
    assert "infant anna and not ben" in reasons["same.wav"]
    (remark,) = result["remarks"]
    assert remark["path"].endswith("half.wav") and "cut short" in remark["reason"]
    again = ward.ingest(tmp_path / "in", infant_from="folder")
    assert again == result | {"added": 0, "clips": 0, "remarks": []}


def test_the_infant_is_never_guessed(tmp_path, ward):
    for path in ("anna/monday/a.wav", "ben/monday/b.wav"):
        noise(tmp_path / "in" / path)
    with pytest.raises(UserError, match="--infant-from"):
        ward.ingest(tmp_path / "in")
    with pytest.raises(UserError, match="--infant-from"):
        ward.ingest(write_manifest(tmp_path / "m.csv", [("in/anna/monday/a.wav",)], "path"))
    with pytest.raises(UserError, match="nested"):
        ward.ingest(tmp_path / "in", infant_from="folder")
    ward.ingest(tmp_path / "in", infant_from="^([^/]+)/")
    assert sql(ward).rows("SELECT name FROM infants") == [("anna",), ("ben",)]


CLEAN = """path,infant,label,start,end
in/a.wav,007,cry,0.25,0.75
in/é.wav,NA,bébé noise,,
in/c.wav,7,cry,,
"""
FORMS = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows code page": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.", "0,").encode(),
    "a title and empty rows": ("Ward 3, March\n\n" + CLEAN.replace("\n", "\n,,,,\n\n")).encode(),
    "case and spaces": CLEAN.replace("path,infant,label", " Path , Subject,LABEL")
    .replace("cry", " CRY ")
    .encode(),
    "invisible and full-width characters": CLEAN.replace("cry,0", "\uff43ry\u200b,0").encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "decomposed accents": CLEAN.replace("é", "e\u0301").encode(),
    "quotes": "".join(
        '"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()
    ).encode(),
    "workbook": None,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_manifest_as_people_save_it(tmp_path, ward, form):
    for name in "aéc":
        noise(tmp_path / f"in/{name}.wav")
    if FORMS[form]:
        (path := tmp_path / "m.csv").write_bytes(FORMS[form])
    else:
        book = openpyxl.Workbook()
        sheet = book.create_sheet()
        for row in ["Ward 3"], *(line.split(",") for line in CLEAN.splitlines()):
            sheet.append(
                [
                    float(cell) if cell.startswith("0.") else 7 if cell == "7" else cell or None
                    for cell in row
                ]
            )
        book.save(path := tmp_path / "m.xlsx")
    ward.settings.cohort.doubtful_ids = "keep"  # 007 and 7 show that ids stay text
    assert ward.ingest(path)["skipped"] == []
    assert exported(ward) == [
        ("a.wav", "007", "cry", 0.25, 0.75),
        ("c.wav", "7", "cry", 0, 1),
        ("é.wav", "NA", "bébé noise", 0, 1),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.wav,anna,crying,,,", "m.csv, row 2: the label 'crying'"),
        ("a.wav,anna,cry,,,\na.wav,anna,bébé noise,,,", "row 3 labels a.wav .* but m.csv, row 2"),
        ("a.wav,Anna,,,,train\nb.wav,anna,,,,test", "row 3: infant anna is in the train split"),
        ("a.wav,anna,,,,dev", "row 2: the split is 'dev'"),
        ("a.wav,,cry,,,", "row 2 names no infant"),
        ("a.wav,anna,,soon,later,", "row 2: 'soon' is n"),
        ("a.wav,anna,,0.5,,", "row 2 needs both start and end"),
        ("a.wav,anna,,2,1,", "row 2: a span cannot run"),
        ("a.wav,anna,,0,25,0,75,train", "row 2 has more cells"),
    ],
)
def test_a_mistake_names_its_row_and_changes_nothing(tmp_path, ward, rows, message):
    noise(tmp_path / "a.wav")
    with pytest.raises(UserError, match=message):
        ward.ingest(
            write_manifest(tmp_path / "m.csv", [[rows]], "path,infant,label,start,end,split")
        )
    assert sql(ward).value("SELECT count(*) FROM infants") == 0


def test_limits_and_addresses(tmp_path, ward, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/a.wav"
        with pytest.raises(UserError, match="fetches no address"):
            ward.ingest(write_manifest(tmp_path / "m.csv", [(address, "anna", "")]))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(UserError, match="limit of 1,024 MiB"):
        ward.ingest(tmp_path / "huge.csv")
    (tmp_path / "long.csv").write_text("path,infant\n" + "\n" * 5_000_001)
    with pytest.raises(UserError, match="5,000,000 rows"):
        ward.ingest(tmp_path / "long.csv")


def test_new_labels_are_taken_up_and_only_a_file_itself_corrects_them(tmp_path, ward):
    noise(tmp_path / "a.wav")
    for label in ("", "cry", "bébé noise"):
        ward.ingest(write_manifest(tmp_path / "m.csv", [("a.wav", "anna", label)]))
        assert [row[2] for row in exported(ward)] == [label] * bool(label)
    (skipped,) = ward.ingest(write_manifest(tmp_path / "other.csv", [("a.wav", "anna", "cry")]))[
        "skipped"
    ]
    assert "differs" in skipped["reason"] and exported(ward)[0][2] == "bébé noise"
    assert sql(ward).value("SELECT count(*) FROM imported WHERE is_withdrawn") == 2


def test_copies_with_two_labels_get_neither(tmp_path, ward):
    shutil.copy(noise(tmp_path / "a.wav"), tmp_path / "b.wav")
    result = ward.ingest(
        write_manifest(
            tmp_path / "m.csv", [("a.wav", "anna", "cry"), ("b.wav", "anna", "bébé noise")]
        )
    )
    assert "two labels" in result["skipped"][-1]["reason"] and exported(ward) == []


def test_a_label_on_a_long_recording_counts_once_and_survives_a_new_cut(tmp_path, ward):
    noise(tmp_path / "a.wav", 20)
    ward.ingest(path := write_manifest(tmp_path / "m.csv", [("a.wav", "anna", "cry")]))
    assert (ward.status()["clips"], ward.status()["labels"]["cry"], exported(ward)[0][3:]) == (
        4,
        1,
        (0, 20),
    )
    finer = Project(ward.folder, overrides=["clips.window_s=2", "clips.hop_s=2"])
    finer.ingest(path)
    assert (finer.labelled().y == 0).sum() == finer.status()["clips"] == 10


def test_exports_chain_with_infants_and_splits_and_stay_text(tmp_path, ward):
    infants = ["=HYPERLINK(1)", "@x", "'; DROP TABLE infants; --", "-5", "plain"]
    ward.ingest(
        write_manifest(
            tmp_path / "m.csv",
            [(noise(tmp_path / f"{n}.wav"), name, "cry") for n, name in enumerate(infants)],
        )
    )
    ward.export_labels(out := tmp_path / "labels.csv")
    assert ",'=HYPERLINK(1)," in out.read_text() and ",'@x," in out.read_text()
    later = Project.init(
        tmp_path / "later", ward.classes, overrides=["seed=5", "clips.test_infants=0.9"]
    )
    later.ingest(out)
    query = "SELECT name, split FROM infants ORDER BY name"
    assert sql(later).rows(query) == sql(ward).rows(query) and exported(later) == exported(ward)
    assert later.corpus().keys.tolist() == ward.corpus().keys.tolist()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    draw.lists(draw.lists(draw.integers(0, 40), min_size=1, max_size=25), min_size=1, max_size=4),
    draw.integers(0, 9),
)
def test_new_data_never_moves_an_infant_and_the_share_holds(tmp_path_factory, batches, seed):
    folder, before = tmp_path_factory.mktemp("splits"), {}
    project = Project.init(folder / "p", ["a", "b"], overrides=[f"seed={seed}"])
    for batch in batches:
        project.ingest(
            write_manifest(
                folder / "m.csv",
                [
                    (f"{n}.wav", f"{'Baby' if at % 2 else 'baby'}{n}", "")
                    for at, n in enumerate(batch)
                ],
            )
        )
        now = dict(sql(project).rows("SELECT folded, split FROM infants"))
        assert now.items() >= before.items()
        assert abs(list(now.values()).count("test") - len(now) / 4) <= 0.5
        before = now
    assert len(before) == len({n for batch in batches for n in batch})


def test_a_corpus_for_training_only_does_not_tilt_later_splits(tmp_path, ward, manifest):
    ward.ingest(manifest.parent / "audio", infant_from="folder", split="train")
    assert ward.status()["test_infants"] == 0
    ward.ingest(
        write_manifest(
            tmp_path / "m.csv", [(noise(tmp_path / f"{n}.wav"), n, "") for n in range(8)]
        )
    )
    assert ward.status()["test_infants"] == 2


def test_two_ingests_at_once(ward, manifest):
    with ThreadPoolExecutor(2) as pool:
        results = list(
            pool.map(
                lambda _: Project(ward.folder).ingest(
                    manifest.parent / "audio", infant_from="folder"
                ),
                "ab",
            )
        )
    assert sum(result["added"] for result in results) == ward.status()["clips"] == 160
    assert ward.status()["test_infants"] == 10


def test_the_papers_cohort(tmp_path):
    table = [
        ("h1", "Healthy", 10, 40),
        ("h2", "healthy", 12, "39,5"),
        ("h3", "healthy", 9, 38),
        ("s1", "septic", 20, 38),
    ]
    table += [
        ("r1", "Respiratory distress syndrome", 3, 38),
        ("open", "", 5, 40),
        ("other", "jaundice", 5, 40),
    ]
    table += [
        ("old", "sepsis", 90, 40),
        ("early", "RDS", 5, 33),
        ("unaged", "RDS", "", 40),
        ("unheard", "RDS", 5, 40),
    ]
    (tmp_path / "infants.csv").write_text(
        "Infant;Diagnosis;Age_days;Gestation_weeks\n"
        + "\n".join(";".join(map(str, row)) for row in table)
    )
    for name in [row[0] for row in table[:-1]] + ["unlisted"]:
        for n in range(2 if name == "s1" else 3):
            noise(tmp_path / f"in/{name.upper()}/{n}.wav")
    project = Project.init(tmp_path / "p", preset="sepsis-rds-cohort")
    result = project.ingest(
        tmp_path / "in", infant_from="folder", infants=tmp_path / "infants.csv", split="train"
    )
    assert result["labels"] == 9
    assert result["unmatched"] == {"without_recordings": ["unheard"], "without_a_row": ["UNLISTED"]}
    status = project.status()
    assert (status["labels"], status["pool"], status["excluded_infants"]) == (
        {"healthy": 3, "sepsis": 1, "RDS": 1},
        3,
        5,
    )
    thinned = balanced(project.labelled(), project.settings.cohort, 0)
    assert thinned.counts(3).tolist() == [1, 1, 1] and np.bincount(thinned.y + 1).tolist() == [
        3,
        2,
        2,
        2,
    ]
