import pytest
from hypothesis import given, settings
from hypothesis import strategies as draw
from pympi import Eaf

from cryloop import Project, UserError
from cryloop_platform.io import annotations
from cryloop_platform.io.annotations.marks import Mark
from tests.support.audio import noise
from tests.support.projects import exported, write_manifest

EXPECTED = [Mark(0.5, 1.25, "EXP"), Mark(2, 3, "INS")]
SHORT_GRID = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n10\n<exists>\n2\n'
SHORT_GRID += '"TextTier"\n"points"\n0\n10\n1\n4\n"click"\n'
SHORT_GRID += '"IntervalTier"\n"é"\n0\n10\n3\n0.5\n1.25\n"EXP"\n1.25\n2\n"-"\n2\n3\n"INS"\n'


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".lab", b"0.5 1.25 EXP\r\n\r\n2.0\t3.0  INS \r\n"),
        (".lab", b"5000000 12500000 EXP\n20000000 30000000 INS\n"),
        (".LAB", b"22050 55125 EXP\n88200 132300 INS\n"),
        (".lab", b"signal a\nnfields 1\n#\n0.5 121 -\n1.25 121 EXP\n2.0 121\n3.0 121 INS\n"),
        (".txt", b"0,500000\t1,250000\tEXP\n\\\t100.0\t900.0\n1.5\t1.5\tpoint\n2\t3\tINS\n"),
        (".txt", b'"0.5"\t"1.25"\t"EXP"\n"2"\t"3"\t"INS"\n'),
        (".txt", "2\t3\tINS\n0.5\t1.25\tEXP\n".encode("utf-8-sig")),
        (".TextGrid", SHORT_GRID.encode("utf-16")),
        (".textgrid", SHORT_GRID.replace("\n", "\r\n").encode()),
    ],
)
def test_files_as_the_tools_write_them(tmp_path, suffix, content):
    (path := tmp_path / f"a{suffix}").write_bytes(content)
    assert annotations.read(path, 10, 44_100) == EXPECTED


def test_a_reference_tier_borrows_its_parents_times(tmp_path):
    document = Eaf()
    document.add_linguistic_type("gloss", "Symbolic_Association", timealignable=False)
    document.add_tier("unit", "gloss", parent="default")
    for start, end, label in EXPECTED:
        document.add_annotation("default", int(start * 1000), int(end * 1000), "")
        document.add_ref_annotation("unit", "default", int(start * 1000) + 1, label)
    document.to_file(str(tmp_path / "a.eaf"))
    assert annotations.read(tmp_path / "a.eaf", 10, 44_100) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.lab", "0 4000000 EXP\n", "fit both samples and HTK units"),
        ("a.lab", "0.5 500.0 EXP\n", "in audio of 120 s"),
        ("a.lab", "0.5 1 EXP\nstart end label\n", "a.lab, line 2"),
        ("a.txt", "notes\n", "a.txt, line 1"),
        ("a.lab", "", "is empty"),
        ("a.TextGrid", "nothing\n", "not a TextGrid"),
        ("a.eaf", "<a>", "not an ELAN file"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        annotations.read(tmp_path / name, 120, 44_100)


marks = draw.tuples(
    draw.integers(0, 9000),
    draw.integers(1, 1000),
    draw.sampled_from(["EXP", "bébé", 'a"b', "<&>", "007"]),
)


@pytest.mark.parametrize("suffix", annotations.FORMATS.values())
@settings(max_examples=25, deadline=None, derandomize=True)
@given(draw.lists(marks, min_size=1, max_size=8, unique=True))
def test_what_is_written_reads_back(tmp_path_factory, suffix, drawn):
    written = sorted(
        Mark(start / 1000, (start + length) / 1000, label) for start, length, label in drawn
    )
    annotations.write(path := tmp_path_factory.mktemp("marks") / f"a{suffix}", written, 10)
    assert annotations.read(path, 10, 16_000) == written


@pytest.mark.parametrize("format", annotations.FORMATS)
def test_a_region_project_exports_what_another_ingests(tmp_path, format):
    for infant in ("anna", "ben"):
        noise(tmp_path / f"in/{infant}/take.wav", 12).with_suffix(".lab").write_text(
            f"0.5 1.25 EXP\n4.5 {len(infant) + 3}.0 Noisy_cry\n"
        )
    first, second = (Project.init(tmp_path / name, preset="cry-units") for name in "ab")
    first.ingest(tmp_path / "in", infant_from="folder")
    first.export_labels(tmp_path / "out", format)
    assert (
        second.ingest(tmp_path / "in", infant_from="folder", annotations=tmp_path / "out")[
            "skipped"
        ]
        == []
    )
    assert exported(second) == exported(first)
    assert exported(first)[:2] == [
        ("take.wav", "anna", "EXP", 0.5, 1.25),
        ("take.wav", "anna", "Noisy cry", 4.5, 7),
    ]

    first.export_labels(tmp_path / "out", format)
    (corrected,) = (tmp_path / "out/ben").iterdir()
    corrected.write_text("corrected by hand")
    with pytest.raises(UserError, match="changed by someone else"):
        first.export_labels(tmp_path / "out", format)
    assert corrected.read_text() == "corrected by hand"


def test_notes_beside_a_recording_are_not_its_labels(tmp_path):
    noise(tmp_path / "in/a.wav").with_suffix(".txt").write_text("Recorded after a feed.")
    result = Project.init(tmp_path / "p", ["a", "b"]).ingest(tmp_path / "in", infant_from="file")
    assert (result["added"], result["skipped"]) == (1, [])


def test_only_keeps_some_labels_as_clips_under_the_infants_diagnosis(tmp_path):
    noise(tmp_path / "a.wav", 12).with_suffix(".lab").write_text(
        "0.5 1.25 EXP\n2.0 3.0 INS\n4.0 4.01 EXP\n5.0 6.0 exp\n"
    )
    noise(tmp_path / "b.wav")
    project = Project.init(tmp_path / "p", ["healthy", "sepsis"], "infant")
    result = project.ingest(
        write_manifest(tmp_path / "m.csv", [("a.wav", "anna", "sepsis"), ("b.wav", "ben", "")]),
        only=["EXP"],
    )
    assert exported(project) == [
        ("a.wav", "anna", "sepsis", 0.5, 1.25),
        ("a.wav", "anna", "sepsis", 5, 6),
    ]
    assert [
        "40 ms" in result["skipped"][0]["reason"],
        "annotation file" in result["skipped"][1]["reason"],
    ] == [
        True,
        True,
    ]
