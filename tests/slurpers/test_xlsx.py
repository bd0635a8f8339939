import random
import re
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlsxwriter

import donkey
from donkey import ConfigError, DataError
from donkey.formats.xlsx import workbook
from tests.support.reading import read

pytestmark = pytest.mark.usefixtures("folder")
TABLE = [["id", "name"], [1, "Fred"], [2, "Wilma"]]
ROWS = [(1, "Fred"), (2, "Wilma")]


def saved(rows, name="in.xlsx", hidden=False, **other_sheets):
    book = openpyxl.Workbook()
    for title, own in {"": rows, **other_sheets}.items():
        sheet = book.create_sheet(title) if title else book.active
        sheet.sheet_state = "hidden" if title and hidden else "visible"
        for row in own:
            sheet.append(row)
    book.save(name)
    return name


def edited(name, old, new):
    with zipfile.ZipFile(name) as book:
        parts = {part: book.read(part) for part in book.namelist()}
    assert any(old in text for text in parts.values())
    with zipfile.ZipFile(name, "w") as book:
        for part, text in parts.items():
            book.writestr(part, text.replace(old, new))
    return name


@pytest.fixture(params=[2, 100_000])
def any_chunks(request, monkeypatch):
    monkeypatch.setattr("donkey.formats.xlsx.reading.CHUNK_CELLS", request.param)
    monkeypatch.setattr("donkey.formats.xlsx.package.CHUNK_BYTES", request.param * 10)
    monkeypatch.setattr("donkey.formats.xlsx.package.SLICE_BYTES", request.param)


def test_each_kind_of_cell_has_its_type():
    moment = datetime(2024, 3, 1, 12, 30, 15, 250_000)
    row = (7, 1e-12, "00742", True, date(2024, 3, 1), moment, time(0), timedelta(days=2))
    assert repr(read(saved([list("abcdefgh"), row])).rows) == repr([row])


@pytest.mark.usefixtures("any_chunks")
def test_text_after_1000_numbers_is_kept():
    rows = [["v"], *[[n] for n in range(1000)], [1e-12], [date(2024, 1, 2)], [True], ["n/a"]]
    wanted = [*map(str, range(1000)), "1e-12", "2024-01-02", "true", "n/a"]
    assert read(saved(rows)).frame["v"].to_list() == wanted


@pytest.mark.usefixtures("any_chunks")
def test_midnight_among_other_times_and_a_fraction_among_integers():
    rows = [*[(datetime(2024, 1, 2), 1)] * 5, (datetime(2024, 1, 2, 3), 2.75)]
    assert read(saved([["at", "n"], *rows])).rows == rows


def test_number_cells_among_text_follow_its_decimal_mark():
    keys = {"type__v": "decimal(9,3)", "decimal": ",", "thousands": "."}
    got = read(saved([["v"], [1.234], ["1.234,5"]]), **keys)
    assert got.frame["v"].cast(pl.String).to_list() == ["1.234", "1234.500"]


def test_an_integer_too_long_for_a_double_keeps_its_digits():
    name = edited(saved([["v"], [1], [777]]), b">777<", b">9007199254740993<")
    assert read(name, type__v="long").rows == [(1,), (9007199254740993,)]


def test_an_error_cell_is_a_bad_row_unless_it_spells_null():
    name = saved([["a", "b"], [1, 2], [3, "#N/A"]])
    with pytest.raises(DataError, match=r"(?s)row 3, column b: cell B3 .*input.null=#N/A"):
        read(name)
    assert read(name, rejects=1).rows == [(1, 2)]
    assert read(name, null="#N/A").rows == [(1, 2), (3, None)]


def test_a_formula_gives_its_saved_value_or_a_bad_row():
    name = saved([["a", "b"], [1, 2], ["=1+1"]])
    with pytest.raises(DataError, match="row 3, column a: cell A3 is a formula"):
        read(name)
    assert read(edited(name, b"<v></v>" if openpyxl.LXML else b"<v />", b"<v>2</v>")).rows == [
        (1, 2),
        (2, None),
    ]
    name = edited(saved([["a", "b"], [1, '=""']]), b'r="B2"', b'r="B2" t="str"')
    assert read(name, trim=True).rows == [(1, None)]


def test_a_date_before_1900_is_not_taken_for_midnight():
    with pytest.raises(DataError, match="cell A2 is a negative date"):
        read(saved([["d"], [date(1850, 1, 1)]]))


@pytest.mark.parametrize(
    ("rows", "keys", "numbers"),
    [
        ([["Staff list"], [], *TABLE], {}, [4, 5]),
        ([[], [], *([None, None, *row] for row in TABLE)], {}, [4, 5]),
        ([["Staff list"], [], *([None, *row] for row in TABLE)], {}, [4, 5]),
        ([*TABLE[:2], [], [None, " "], TABLE[2]], {}, [2, 5]),
        ([["x", "y"], *TABLE, ["Total", 2], []], {"skip_lines": 1, "skip_footer": 1}, [3, 4]),
        (TABLE[1:], {"header": False, "columns": "id,name"}, [1, 2]),
    ],
)
def test_an_untidy_sheet_reads_as_the_clean_one(rows, keys, numbers):
    got = read(saved(rows), line_column="row", **keys)
    assert got.schema.names == ["id", "name", "row"]
    assert got.rows == [(*row, number) for row, number in zip(ROWS, numbers, strict=True)]


def test_empty_rows_are_counted_or_kept():
    name = saved([*TABLE[:2], [], TABLE[2]])
    assert read(name).report.skipped == 1
    assert read(name, empty_rows="keep").rows == [ROWS[0], (None, None), ROWS[1]]


def test_a_header_alone_is_no_rows_and_nothing_is_an_error():
    assert read(saved(TABLE[:1])).rows == []
    with pytest.raises(DataError, match=r"in\.xlsx is empty"):
        read(saved([]))


def test_picking_the_sheet():
    assert read(saved([], Blank=[], Staff=TABLE)).rows == ROWS
    assert "hidden Lists" in read(saved(TABLE, hidden=True, Lists=[["x"]])).report.notes[0]
    name = saved([["x"]], Staff=TABLE)
    with pytest.raises(DataError, match=r"(?s)more than one sheet: Sheet, Staff.*input.sheet="):
        read(name)
    assert read(name, sheet="staff").rows == read(name, sheet=2).rows == ROWS
    with pytest.raises(ConfigError, match="Did you mean Staff"):
        read(name, sheet="Staf")


@pytest.mark.usefixtures("any_chunks")
def test_a_workbook_is_not_loaded_again_for_each_of_its_sheets(monkeypatch):
    loads = []
    repair = workbook.repair_workbook
    monkeypatch.setattr(workbook, "repair_workbook", lambda *a: loads.append(a) or repair(*a))
    saved(TABLE, **{f"s{n}": [["n"], [n], [n + 1]] for n in range(8)})
    donkey.copy("in.xlsx", "out/")
    assert len(loads) == 3
    for n in range(8):
        assert Path(f"out/s{n}.csv").read_text() == f"n\n{n}\n{n + 1}\n"


def test_a_glob_is_matched_by_name():
    saved(TABLE, "1.xlsx")
    saved([["NAME", "id"], ["Betty", 2.5]], "2.xlsx")
    assert read("*.xlsx").rows == [*ROWS, (2.5, "Betty")]


def test_max_rows_reads_only_the_beginning(monkeypatch):
    monkeypatch.setattr("donkey.formats.xlsx.package.CHUNK_BYTES", 1000)
    name = saved([["n"], *[[n] for n in range(1000)], ["text"]])
    assert read(name, max_rows=2).rows == [(0,), (1,)]
    name = saved([["n"], ["a"], *[[" "]] * 1000, ["b"], ["c"]])
    assert read(name, max_rows=2).rows == [("a",), ("b",)]


def test_ods():
    office = "urn:oasis:names:tc:opendocument:xmlns"
    cells = ['"string"><text:p>n</text:p>', '"float" office:value="2.5">']
    rows = "".join(
        f"<table:table-row><table:table-cell office:value-type={c}"
        "</table:table-cell></table:table-row>"
        for c in cells
    )
    names = " ".join(f'xmlns:{n}="{office}:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile("in.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {names}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert read("in.ods").rows == [(2.5,)]


def test_a_cut_or_changed_file_is_an_error_or_reads_the_same():
    whole = Path(saved(TABLE)).read_bytes()
    for size in range(0, len(whole), 499):
        with pytest.raises(DataError, match=r"in\.xlsx"):
            read("in.xlsx", whole[:size])
    for at in range(0, len(whole), 41):
        try:
            got = read("in.xlsx", whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]).rows
        except DataError as error:
            got = ROWS if "in.xlsx" in str(error) else None
        assert got == ROWS, at
    with pytest.raises(DataError, match=r"in\.xlsx"):
        read(edited(saved(TABLE), b"</sheetData>", b""))


def test_one_cell_in_the_far_corner_is_refused():
    with pytest.raises(DataError, match="limit"):
        read(edited(saved(TABLE), b'r="B3"', b'r="XFD1048576"'))


def test_a_file_that_is_only_named_like_a_workbook():
    with pytest.raises(DataError, match=r"input\.slurper=csv"):
        read("in.xls", "a\tb\n1\t2\n")


def test_the_zeros_that_xlsxwriter_saves_for_formulas_are_not_values():
    def formulas(*values):
        with xlsxwriter.Workbook("in.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["n", "f"])
            for row, value in enumerate(values, 1):
                sheet.write(row, 0, 0)
                sheet.write_formula(row, 1, "=1+1", None, *value)
        return "in.xlsx"

    with pytest.raises(DataError, match="row 2, column f: cell B2 is a formula"):
        read(formulas((), ()))
    assert read(formulas((0,), (0.5,))).rows == [(0, 0), (0, 0.5)]
    assert read(edited(formulas((0,)), b' fullCalcOnLoad="1"', b"")).rows == [(0, 0)]


@pytest.mark.usefixtures("any_chunks")
def test_real_dates_among_dates_typed_as_text():
    days = [date(2024, 2, 1), date(2024, 2, 3), date(2024, 2, 4)]
    name = saved([["Due Day"], *([day] for day in days), ["31/01/24"], [date(1901, 2, 1)]])
    keys = {"names": "snake", "type__due_day": "date", "format__due_day": "%d/%m/%y"}
    got = read(name, rejects=1, **keys)
    assert got.frame["due_day"].to_list() == [*days, date(2024, 1, 31)]


def test_numbers_typed_as_text_gain_no_point():
    assert read(saved([["part"], [10], [10.5]]), type__PART="string").rows == [("10",), ("10.5",)]


def test_a_sheet_of_notes_after_the_table_is_passed_over():
    got = read(saved(TABLE, Notes=[["Exported on Monday"], ["by Fred"]]))
    assert (got.rows, got.report.notes) == (ROWS, ["in.xlsx: read the sheet Sheet, not Notes"])
    with pytest.raises(DataError, match="more than one sheet"):
        read(saved(TABLE, February=TABLE))


@pytest.mark.usefixtures("any_chunks")
@pytest.mark.parametrize("last", [date(2024, 1, 2), "n/a"])
def test_a_date_before_march_1900_is_right_or_a_bad_row(last):
    early = [date(1900, 1, 2), datetime(1900, 2, 27, 12)]
    name = saved([["d"], *([day] for day in (*early, date(1900, 3, 1), last))])
    assert [str(day)[:10] for (day,) in read(name).rows[:2]] == ["1900-01-02", "1900-02-27"]
    edited(name, b"Microsoft Excel", b"LibreOffice/7.4")
    with pytest.raises(DataError, match="cell A2 is a date before March 1900"):
        read(name)
    got = read(name, rejects=2)
    assert [str(day)[:10] for (day,) in got.rows] == ["1900-03-01", str(last)]


def test_day_0_among_dates_is_not_taken_for_midnight():
    name = saved([["d"], [date(1899, 12, 30)], [date(2024, 1, 2)]])
    with pytest.raises(DataError, match="cell A2 is a date before March 1900"):
        read(edited(name, b"Microsoft Excel", b"LibreOffice/7.4"))


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_a_sheet_reads_the_same_in_slices(monkeypatch, seed, numbered):
    pick = random.Random(seed)
    cells = [None, None, None, 1, 2.5, "a", "b!", date(2020, 1, 2), "=1+1", "#N/A"]
    rows = [[None, None, "x", "y"], *(pick.choices(cells, k=pick.randrange(6)) for _ in range(40))]
    name = saved(rows, notes=[["a note"]] * 9)
    if not numbered:
        with zipfile.ZipFile(name) as book:
            sheet = book.read("xl/worksheets/sheet1.xml")
        edited(name, sheet, re.sub(rb' r="\w+"|<f>.*?</f>', b"", sheet))
    keys = {"rejects": 100, "line_column": "row", "skip_lines": 0, "subheader": "keep"}
    whole = read(name, **keys)
    monkeypatch.setattr("donkey.formats.xlsx.package.CHUNK_BYTES", 50)
    monkeypatch.setattr("donkey.formats.xlsx.package.SLICE_BYTES", 1 + 100 * seed)
    monkeypatch.setattr("donkey.formats.xlsx.reading.SAMPLE_ROWS", 2)
    monkeypatch.setattr("donkey.formats.xlsx.reading.CHUNK_CELLS", 9)
    sliced = read(name, **keys)
    assert len(whole.rows) > 5
    assert (sliced.rows, sliced.report.rejected) == (whole.rows, whole.report.rejected)


def test_a_far_cell_in_a_later_slice_is_refused(monkeypatch):
    monkeypatch.setattr("donkey.formats.xlsx.package.CHUNK_BYTES", 50)
    monkeypatch.setattr("donkey.formats.xlsx.package.SLICE_BYTES", 1)
    book = openpyxl.Workbook()
    book.active.append(["a", "b", "c", "d"])
    book.active["XFD9000"] = "stray"
    book.save("in.xlsx")
    with pytest.raises(DataError, match="stray cell"):
        read("in.xlsx")


@pytest.mark.usefixtures("any_chunks")
def test_a_unit_in_a_number_format_makes_no_date():
    numbers = ["0.0 kWh", "0 mm", "#,##0.00 USD", "USD 0.00", "General m", "0 days;[Red]-0 days"]
    dates = ["dd.mm.yyyy", "d/m/yy h:mm:ss.000", "yyyy-mm-dd 00:00", "[$-409]mmm d"]
    book = openpyxl.Workbook()
    book.active.append([f"c{at}" for at, _ in enumerate(numbers + dates)])
    for at, code in enumerate(numbers + dates, 1):
        book.active.cell(2, at, 1250.5).number_format = code
    book.save("in.xlsx")
    moment = datetime(1903, 6, 3, 12)
    assert read("in.xlsx").rows == [(*[1250.5] * len(numbers), *[moment] * len(dates))]


@pytest.mark.parametrize("first", [0, 3])
def test_entries_whose_times_differ_from_the_directorys(first):
    data = bytearray(Path(saved(TABLE)).read_bytes())
    with zipfile.ZipFile("in.xlsx") as book:
        for part in book.infolist()[first:]:
            data[part.header_offset + 10 : part.header_offset + 14] = bytes(4)
    assert read("in.xlsx", data).rows == ROWS
