"""Ids that are refused until the user says what they mean."""

import openpyxl
import pytest

from cryloop import Project
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.ids import damage, lookalikes
from tests.support.audio import noise
from tests.support.infants import manifest_of, splits


@pytest.fixture
def ward(tmp_path):
    return Project.init(tmp_path / "ward", "cry,not_cry")


def saying(project, answer):
    return Project(project.folder, overrides=[f"cohort.doubtful_ids={answer}"])


def test_ingest_shows_what_its_rule_made_of_the_files(tmp_path, ward, cli):
    for infant in range(1, 5):
        for take in range(1, 4):
            noise(tmp_path / f"in/N00{infant}_0{take}_cry.wav", 0.2)
    wrong = cli("ingest", tmp_path / "in", "--infant-from", r"^(\w+)_", "-p", ward.folder)
    assert "Infants: 12," in wrong and "N001_01: in/N001_01_cry.wav" in wrong
    assert "Each infant has one file" in wrong

    right = cli("ingest", tmp_path / "in", "--infant-from", "^([^_]+)_", "-p", ward.folder)
    assert "Infants: 4, of which 1 for testing. Clips for each: 3." in right
    assert "1 of N001_01 to N001" in right and "duplicate" not in right
    assert list(splits(ward)) == ["N001", "N002", "N003", "N004"]
    with pytest.raises(UserError, match="no infant"):
        ward.forget("N001_01")


@pytest.mark.parametrize("source", [".", "baby1", "m.csv", "baby1/m.csv"])
def test_days_are_not_taken_for_infants(tmp_path, ward, source):
    files = [f"baby{baby}/day{day}/a.wav" for baby in (1, 2) for day in (1, 2)]
    for file in files:
        noise(tmp_path / "in" / file, 0.2)
    (tmp_path / "in/m.csv").write_text("\n".join(["path", *files]))
    (tmp_path / "in/baby1/m.csv").write_text("path\nday1/a.wav\nday2/a.wav")
    with pytest.raises(UserError, match="--infant-from"):
        ward.ingest(tmp_path / "in" / source, infant_from="folder")
    assert splits(ward) == {}


def test_folders_of_classes_above_the_infants_are_no_nesting(tmp_path, ward):
    for file in ("cry/anna/a.wav", "not_cry/ben/a.wav"):
        noise(tmp_path / "cry" / file, 0.2)
    ward.ingest(tmp_path / "cry", infant_from="folder", label_from="^([^/]+)/")
    assert list(splits(ward)) == ["anna", "ben"]


@pytest.mark.parametrize(
    ("first", "second", "is_alike"),
    [
        ("007", "7.0", True),
        ("N-017", "n 17", True),
        ("N-01-02", "N-1-2", True),
        ("N-01-02", "N0102", True),
        ("'12", "12", True),
        ("70", "7.0", False),
        ("N10", "N1", False),
        ("N101", "N11", False),
        ("Anna", "Änna", False),
    ],
)
def test_which_ids_look_alike(first, second, is_alike):
    assert lookalikes([first, second]) == ([[first, second]] if is_alike else [])


@pytest.mark.parametrize("name", ["NA", "1E5", "#12", "Mar", "12-3", "2024-017", "Nan"])
def test_ordinary_ids_are_not_taken_for_damage(name):
    assert damage(name) is None


@pytest.mark.parametrize(
    "name", ["#N/A", "#REF!", "####", "1.23457E+11", "1,2E+11", "3-Mar", "2024-03-01 00:00:00", "-"]
)
def test_what_a_spreadsheet_made_of_an_id_is_refused(tmp_path, ward, name):
    manifest = manifest_of(tmp_path, {"a.wav": name, "b.wav": "ben"})
    with pytest.raises(UserError) as refusal:
        ward.ingest(manifest)
    assert name in str(refusal.value) and splits(ward) == {}
    assert saying(ward, "keep").ingest(manifest)["added"] == 2


@pytest.mark.parametrize(("answer", "infants"), [("merge", 2), ("keep", 6)])
def test_ids_that_look_alike_wait_for_the_users_word(tmp_path, ward, answer, infants):
    names = ["007", "7", "7.0", "N-017", "N017", "N_017"]
    manifest = manifest_of(tmp_path, {f"{n}.wav": name for n, name in enumerate(names)})
    with pytest.raises(UserError, match=r"007 and 7 and 7\.0; N-017 and N017 and N_017"):
        ward.ingest(manifest)
    assert splits(ward) == {}
    assert saying(ward, answer).ingest(manifest)["added"] == 6
    assert ward.ingest(manifest)["skipped"] == []  # the answer is remembered
    assert len(splits(ward)) == infants


def test_a_later_source_or_table_is_checked_against_the_project(tmp_path, ward):
    ward.ingest(manifest_of(tmp_path, {"a.wav": "007"}))
    with pytest.raises(UserError, match="007 and 7"):
        ward.ingest(manifest_of(tmp_path, {"b.wav": "7"}, "later.csv"))
    (table := tmp_path / "infants.csv").write_text("infant,sex\n7,f\n")
    with pytest.raises(UserError, match="007 and 7"):
        ward.ingest(infants=table)
    saying(ward, "merge").ingest(infants=table)
    assert ward.store.infants.named("007").metadata == {"sex": "f"}


def test_correcting_a_spelling_everywhere_needs_no_answer(tmp_path, ward):
    ward.ingest(manifest_of(tmp_path, {"a.wav": "7"}))
    ward.ingest(manifest_of(tmp_path, {"a.wav": "007"}))
    assert list(splits(ward)) == ["007"]


def test_a_workbooks_id_is_read_as_it_is_shown(tmp_path, ward):
    book = openpyxl.Workbook()
    book.active.append(["path", "infant"])
    for name in ("a.wav", "b.wav"):
        book.active.append([noise(tmp_path / name, 0.2).name, 7])
    book.active["B2"].number_format = "000"
    book.save(tmp_path / "m.xlsx")
    with pytest.raises(UserError, match="007 and 7"):
        ward.ingest(tmp_path / "m.xlsx")


def test_file_names_are_not_doubted_when_each_file_is_an_infant(tmp_path, ward):
    for name in ("1_11", "11_1", "2024-03-01"):
        noise(tmp_path / f"in/{name}.wav", 0.2)
    assert ward.ingest(tmp_path / "in", infant_from="file")["added"] == 3
