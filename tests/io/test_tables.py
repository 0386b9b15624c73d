import datetime
import re
import zipfile

import openpyxl
import pytest

from cryloop_platform.errors import UserError
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io.tables import sheets

HEADER = ["path", "infant", "label"]


def typed(tmp_path, text, name="m.csv"):
    (tmp_path / name).write_text(text, newline="")
    return tmp_path / name


def workbook(*sheet_rows):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheet_rows):
        sheet = book.create_sheet(f"site {number}")
        for row in rows:
            sheet.append(row)
    return book


def read_book(tmp_path, book):
    book.save(tmp_path / "m.xlsx")
    remarks = []
    rows, _ = read_source(tmp_path / "m.xlsx", remarks=remarks)
    return rows, [remark.reason for remark in remarks]


def test_a_workbook_that_declares_too_few_rows_is_read_whole(tmp_path):
    workbook([HEADER, *([f"{n}.wav", "anna", "cry"] for n in range(6))]).save(tmp_path / "a.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "a.xlsx") as old,
        zipfile.ZipFile(tmp_path / "m.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, re.sub(b'dimension ref="[^"]*"', b'dimension ref="A1:B3"', old.read(name))
            )
    assert [row.label for row in read_source(tmp_path / "m.xlsx")[0]] == ["cry"] * 6


def test_a_damaged_workbook_is_refused(tmp_path):
    workbook([HEADER, ["0.wav", "anna", "cry"]]).save(path := tmp_path / "m.xlsx")
    content = path.read_bytes()
    at = content.index(b"xl/worksheets/sheet1.xml") + 60
    path.write_bytes(content[:at] + bytes(40) + content[at + 40 :])
    with pytest.raises(UserError, match="damaged"):
        read_source(path)


def test_every_visible_sheet_is_read_and_the_others_are_named(tmp_path):
    book = workbook(
        [HEADER, ["0.wav", "anna", "cry"]],
        [[*HEADER, "note"], ["0.wav", "anna", "not_cry", "draft"]],
        [["Site B"], ["label", "file", "baby"], ["cry", "1.wav", "ben"]],
        [["How to fill this in"]],
    )
    book["site 1"].sheet_state = "hidden"
    rows, remarks = read_book(tmp_path, book)
    assert [(row.infant, row.label) for row in rows] == [("anna", "cry"), ("ben", "cry")]
    assert rows[1].where == "m.xlsx, sheet site 2, row 3"
    assert len(remarks) == 2 and "'site 1' is hidden" in remarks[0] and "site 3" in remarks[1]


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (7, "000", "007"),
        (1234, "000", "1234"),
        (7, '"B"00', "B07"),
        (123456789012, "General", "123456789012"),
    ],
)
def test_an_id_is_the_text_that_its_cell_shows(tmp_path, value, number_format, shown):
    book = workbook([HEADER, ["0.wav", value]])
    book["site 0"]["B2"].number_format = number_format
    assert read_book(tmp_path, book)[0][0].infant == shown


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    book = workbook([HEADER, ["0.wav", "anna", "cry"], ["1.wav"], ["2.wav", "ben"]])
    book["site 0"].merge_cells("B2:B3")
    book["site 0"].merge_cells("C2:C3")
    assert [(row.infant, row.label) for row in read_book(tmp_path, book)[0]] == [
        ("anna", "cry"),
        ("anna", "cry"),
        ("ben", ""),
    ]


def test_a_time_is_what_was_typed_into_its_cell(tmp_path):
    times = [datetime.time(1, 30), datetime.time(0, 1, 32, 500_000)]
    book = workbook([["path", "infant", "start", "end"], ["0.wav", "anna", *times]])
    book["site 0"]["C2"].number_format, book["site 0"]["D2"].number_format = "h:mm", "mm:ss.0"
    assert read_book(tmp_path, book)[0][0].span_s == (90, 92.5)


def test_a_formula_with_no_stored_result_is_not_an_empty_cell(tmp_path):
    with pytest.raises(UserError, match="formula in C2"):
        read_book(tmp_path, workbook([HEADER, ["0.wav", "anna", '=LOWER("CRY")']]))


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("path,infant,label,split,start,end", "61.5,62"),
        ("file,patient_id,class,set,onset,offset", "61.5,62"),
        ("Filename,Subject code,Label,Subset,start_time,end_time", "1:01.5,01:02"),
        ("audio,speaker,annotation,partition,start (s),End Time (s)", "0:01:01.5,62"),
        ("File path,Baby ID,label,split,start_ms,stop [ms]", "61500,62000"),
        ("audio_filepath,infant,label,split,offset,duration", "61.5,0.5"),
    ],
)
def test_columns_are_found_under_their_usual_names(tmp_path, header, times):
    (row,), _ = read_source(typed(tmp_path, f"File\n{header}\n0.wav,anna,cry,test,{times}\n"))
    assert (row.path.name, row.infant, row.label, row.split) == ("0.wav", "anna", "cry", "test")
    assert (row.span_s, row.metadata) == ((61.5, 62), {})


def test_a_column_of_the_very_name_outranks_a_usual_one_and_so_does_a_rule(tmp_path):
    path = typed(tmp_path, "file,path,speaker,class,label,duration\nx,anna/0.wav,CHI,2b,cry,9\n")
    (row,), _ = read_source(path, infant_from="folder")
    assert (row.path.name, row.infant, row.label, row.span_s) == ("0.wav", "anna", "cry", None)
    assert row.metadata == {"file": "x", "speaker": "CHI", "class": "2b", "duration": "9"}


def test_other_headers_are_mapped_or_set_aside(tmp_path):
    path = typed(tmp_path, "Ton;Kind;label;Urteil;set;von (ms);bis (ms)\n0.wav;anna;x;cry;B;5;70\n")
    columns = {"path": "ton", "infant": "Kind", "label": "Urteil", "split": ""}
    (row,), _ = read_source(path, columns=columns | {"start": "von (ms)", "end": "bis (ms)"})
    assert (row.infant, row.label, row.span_s) == ("anna", "cry", (0.005, 0.07))
    assert row.metadata == {"label (own)": "x", "set": "B"}


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ('path,infant,note\n0.wav,A,"loud\n1.wav,B,\n2.wav,C,\n', {}, "row 2: a quotation mark"),
        ('path,infant,note\n0.wav,A,"loud\n1.wav,B,\n2.wav,C,5"\n', {}, "row 2: a quotation mark"),
        ("path,patient_id,subject_id\n0.wav,1,2\n", {}, '--column "infant=patient_id"'),
        ("path,infant,onset,finish\n0.wav,A,1,2\n", {}, "--column end=HEADER"),
        ("path,infant,set\n0.wav,A,B\n", {}, "--column split="),
        ('path,infant,start_ms,end_ms\n0.wav,A,"1,500",2000\n', {}, "decimals or thousands"),
        ("path,infant\n0.wav,A\ninfant,path\nB,1.wav\n", {}, "row 3 is a second header"),
        ('path,infant,start,end\n0.wav,A,"1,200","1,500"\n', {}, "decimals or thousands"),
        ("Ton,infant\n0.wav,A\n", {}, "--column path=HEADER"),
        ("path,Kind\n0.wav,A\n", {}, "--column infant=HEADER"),
        ("path,Kind\n0.wav,A\n", {"infant": "Kid"}, "no column 'Kid'.* It has: path, Kind"),
        ("path,Kind\n0.wav,A\n", {"infnat": "Kind"}, "Did you mean 'infant'"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, text, columns, message):
    with pytest.raises(UserError, match=message):
        read_source(typed(tmp_path, text), columns=columns)


def test_a_note_may_have_several_lines(tmp_path):
    rows, _ = read_source(typed(tmp_path, 'path,infant,note\n0.wav,A,"loud,\nthen, at last, soft"'))
    assert [row.metadata for row in rows] == [{"note": "loud,\nthen, at last, soft"}]


def test_rows_above_the_header_and_columns_without_one_are_named(tmp_path):
    remarks = []
    read_source(typed(tmp_path, "0.wav,x,A\npath,,infant\n1.wav,y,B\n"), remarks=remarks)
    assert [remark.reason for remark in remarks] == [
        "m.csv: rows above the header were not read (1)",
        "m.csv: column 2 has no header, and was not read",
    ]


@pytest.mark.parametrize("line_end", ["\r", "\n", "\r\n"])
def test_too_many_rows_are_refused_before_any_is_parsed(tmp_path, monkeypatch, line_end):
    path = typed(tmp_path, f"path{line_end}" + f"a{line_end}" * sheets.MAX_ROWS)
    monkeypatch.delattr(sheets, "read_text")
    with pytest.raises(UserError, match="limit of 5,000,000 rows"):
        read_source(path)
