"""What each tool may write, beyond the plainest file."""

import struct

import pytest

from cryloop_platform.errors import UserError
from cryloop_platform.io import annotations
from cryloop_platform.io.annotations.marks import Mark

CRY = [Mark(1, 2, "cry")]
GRID = '"ooTextFile"\n"TextGrid"\n0 6 ! the "whole" take, 1\n<exists> {}\n'
TIER = '"IntervalTier" "{}" 0 6 {}\n{}\n'
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\t{}\n"
RAVEN += "1\tWaveform 1\t1\t1.0\t2.0\t200\t{row}\n1\tSpectrogram 1\t1\t1.0\t2.0\t200\t{row}\n"


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return annotations.read(tmp_path / name, 6, 16_000, **options)


def eaf(tiers, slots=(1000, 2000, 3000, 4000), media='<MEDIA_DESCRIPTOR MEDIA_URL="a.wav"/>'):
    values = ["" if time is None else f' TIME_VALUE="{time}"' for time in slots]
    order = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}"{value}/>' for n, value in enumerate(values))
    header = f"<HEADER>{media}</HEADER><TIME_ORDER>{order}</TIME_ORDER>"
    return f"<ANNOTATION_DOCUMENT>{header}{tiers}</ANNOTATION_DOCUMENT>"


def tier(name, *entries, parent=None):
    parent = f' PARENT_REF="{parent}"' if parent else ""
    body = "".join(f"<ANNOTATION>{entry}</ANNOTATION>" for entry in entries)
    return f'<TIER TIER_ID="{name}"{parent}>{body}</TIER>'


def aligned(name, first, last, label):
    return (
        f'<ALIGNABLE_ANNOTATION ANNOTATION_ID="{name}" TIME_SLOT_REF1="t{first}" '
        f'TIME_SLOT_REF2="t{last}"><ANNOTATION_VALUE>{label}</ANNOTATION_VALUE>'
        "</ALIGNABLE_ANNOTATION>"
    )


def reference(name, parent, label, previous=None):
    previous = f' PREVIOUS_ANNOTATION="{previous}"' if previous else ""
    return (
        f'<REF_ANNOTATION ANNOTATION_ID="{name}" ANNOTATION_REF="{parent}"{previous}>'
        f"<ANNOTATION_VALUE>{label}</ANNOTATION_VALUE></REF_ANNOTATION>"
    )


def binary_grid():
    head = b"ooBinaryFile\x08TextGrid" + struct.pack(">ddbi", 0, 6, 1, 1)
    baby = b"\x0cIntervalTier\xff\xff\x00\x04" + "bébé".encode("utf-16-be")
    return head + baby + struct.pack(">ddidd", 0, 6, 1, 1, 2) + b"\x00\x03cry"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.TextGrid", GRID.format(1) + TIER.format("baby", 3, '0 1 ""\n1 2 "cry" ! 5\n2 6 ""')),
        ("a.TextGrid", GRID.format(1) + TIER.format("baby", 2, '0 1e0 "" 10E-1 0.2e+01 "cry"')),
        ("a.TextGrid", GRID.format(1) + TIER.format("baby", 1, '0 1 "" 1 2 "cry"')),
        ("a.TextGrid", binary_grid()),
        ("a.txt", "Start\tEnd\tLabel\n1\t2\tcry\n"),
        ("a.txt", "label,start (ms),duration (ms)\ncry,1000,1000\n"),
        ("a.txt", "1.0,2.0,cry\n"),
        ("a.txt", "1, 2, cry\n"),
        ("a.txt", "1,0;2,0;cry\n"),
        ("a.txt", "1.0e0\t2E+00\tcry\n"),
        ("a.txt", "0:01 0:02.0 cry\n"),
        ("a.txt", RAVEN.format("Annotation", row="cry")),
        ("a.txt", RAVEN.format("Call type", row="cry")),
        ("a.Table.1.selections.txt", RAVEN.format("Notes\tAnnotation", row="faint\tcry")),
        ("a.lab", "10000000 20000000 cry -1234.5\n"),
        ("a.lab", "10000000 20000000 cry -1.2e+03 bout -99.0\n"),
        ("a.lab", "1.00E+07\t2.00E+07\tcry\n"),
        ("a.lab", "start end label\n1.0 2.0 cry\n"),
    ],
)
def test_one_cry_however_it_is_written(tmp_path, name, content):
    assert read(tmp_path, name, content) == CRY
    assert not annotations.is_prose(tmp_path / name)
    assert annotations.stem(tmp_path / name) == "a"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.TextGrid", GRID.format(1) + TIER.format("baby", 3, '1 2 "cry"'), "cut short"),
        ("a.TextGrid", GRID.format(2) + TIER.format("baby", 1, '1 2 "cry"'), "cut short"),
        ("a.TextGrid", GRID.format(1) + TIER.format("baby", 1, '1 2 "cr'), "cut short"),
        ("a.TextGrid", binary_grid()[:-2], "cut short"),
        (
            "a.TextGrid",
            GRID.format(2) + TIER.format("baby", 2, '1 2 "cry"') * 2,
            "another interval",
        ),
        ("a.txt", "1 200,5\t1 203,5\tcry\n", "'1 200,5' is not a plain number"),
        ("a.txt", "n/a\t1\tcry\n2\t3\tcry\n", "line 1: 'n/a'"),
        ("a.txt", "1,5,2,5,cry\n", "decimals or columns"),
        ("a.txt", RAVEN.format("Who\tWhat", row="baby\tcry"), "--tier, from: who, what"),
        ("a.lab", "#\n1.0 2.5 cry\n", "remove that line"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.eaf",
            eaf(tier("CHI", aligned("a", 0, 1, "cry")) + tier("sib", aligned("b", 2, 3, "cry"))),
        ),
        (
            "a.TextGrid",
            GRID.format(2)
            + TIER.format("CHI", 1, '1 2 "cry"')
            + TIER.format("sib", 1, '3 4 "cry"'),
        ),
    ],
)
def test_the_user_says_which_tier_is_the_infants(tmp_path, name, content):
    with pytest.raises(UserError, match=r"tiers 'CHI' and 'sib'. Add --tier"):
        read(tmp_path, name, content)
    assert read(tmp_path, name, content, tiers=["chi"]) == CRY
    assert read(tmp_path, name, content, tiers=["CHI", "sib"]) == [*CRY, Mark(3, 4, "cry")]
    with pytest.raises(UserError, match=r"no tier 'baby'. It has: CHI, sib"):
        read(tmp_path, name, content, tiers=["baby"])


def test_tiers_are_no_rivals_over_an_unused_label_or_below_one_parent(tmp_path):
    baby = tier("baby", aligned("a", 0, 1, "cry"), aligned("b", 2, 3, "xxx"))
    content = eaf(baby + tier("mother", aligned("c", 1, 2, "xxx")))
    assert len(read(tmp_path, "a.eaf", content, matters="cry".__eq__)) == 3
    content = eaf(baby + tier("gloss", reference("c", "b", "cry"), parent="baby"))
    assert len(read(tmp_path, "a.eaf", content)) == 3


def test_a_column_of_a_selection_table_is_chosen_as_a_tier(tmp_path):
    content = RAVEN.format("Who\tWhat", row="baby\tcry")
    assert read(tmp_path, "a.txt", content, tiers=["What"]) == CRY


def test_elan_counts_from_the_time_origin_of_the_audio(tmp_path):
    media = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///film.mp4" TIME_ORIGIN="500"/>'
    media += '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/my%20take.wav" TIME_ORIGIN="3000"/>'
    content = eaf(tier("baby", aligned("a", 0, 1, "cry")), media=media)
    assert read(tmp_path, "a.eaf", content, audio_name="my take.wav") == [Mark(4, 5, "cry")]
    assert read(tmp_path, "a.eaf", content, audio_name="film.flac") == [Mark(1.5, 2.5, "cry")]
    with pytest.raises(UserError, match="start at different times"):
        read(tmp_path, "a.eaf", content, audio_name="other.wav")


@pytest.mark.parametrize(
    "parts",
    [
        [aligned("b", 0, 1, "EXP"), aligned("c", 1, 2, "INS")],
        [reference("c", "a", "INS", previous="b"), reference("b", "a", "EXP")],
    ],
)
def test_parts_with_no_times_of_their_own_share_their_parents(tmp_path, parts):
    tiers = tier("parts", *parts, parent="baby") + tier("baby", aligned("a", 0, 2, "cry"))
    assert read(tmp_path, "a.eaf", eaf(tiers, slots=(1000, None, 3000))) == [
        Mark(1, 2, "EXP"),
        Mark(1, 3, "cry"),
        Mark(2, 3, "INS"),
    ]


def test_what_is_not_read_is_named(tmp_path):
    remarks = []
    content = "Ward 3\n1\t2\tcry\n3\t3\tclick\n4\t5\t\n"
    assert read(tmp_path, "a.txt", content, remarks=remarks) == CRY
    assert remarks == [
        "a.txt, line 1 holds no span, and was not read",
        "spans without a label were not read (1)",
        "points have no length, and were not read (1)",
    ]


@pytest.mark.parametrize("marks", [[], [Mark(6.25e-05, 2, "cry")]])
@pytest.mark.parametrize("ending", annotations.FORMATS.values())
def test_no_marks_and_tiny_times_read_back(tmp_path, ending, marks):
    annotations.write(path := tmp_path / f"a{ending}", marks, 6)
    found = annotations.read(path, 6, 16_000)
    assert [mark[:2] for mark in found] == [pytest.approx(mark[:2], abs=1e-3) for mark in marks]
