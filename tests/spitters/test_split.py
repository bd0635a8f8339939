"""A file or a sheet for each value."""

import gzip
import os
import random
from pathlib import Path

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import donkey
from donkey import Specification
from donkey.core.errors import ConfigError, DataError
from donkey.launch.previewing import make_preview
from donkey.spitters import split

SALES = "id,REGION\n1,north\n2,south\n3,north\n"
ODD = ["../x", "/", "/etc", "..", ".", "-", None, "", "null", "a", "A", "a\\b", "nul", "@id@"]
ODD += ["x" * 300, "x" * 301, "\u00e9", "e\u0301", "%41", "a\nb", "b.gz", "~"]


def job(filename, text=SALES, **keys):
    Path("in.csv").write_text(text)
    more = {f"output.{key}": value for key, value in keys.items()}
    return {"input.filename": "in.csv", "output.filename": filename, **more}


def files(folder="out"):
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in found}


def sheets(path):
    book = CalamineWorkbook.from_path(path)
    found = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
    return {sheet.name: sheet.to_python()[1:] for sheet in found}


@pytest.mark.parametrize(
    "ending", ["csv", "csv.gz", "csv.zip", "json", "jsonl", "parquet", "avro", "xlsx"]
)
def test_each_value_has_its_file(launch, ending):
    report = launch(job(f"out/@region@.{ending}"))
    ids = {name: list(map(str, donkey.read(str(path))["id"])) for name, path in files().items()}
    assert ids == {f"north.{ending}": ["1", "3"], f"south.{ending}": ["2"]}
    assert (report.written, len(report.targets)) == (3, 2)


def test_each_file_has_its_own_header_and_count(launch):
    launch(job("out/@REGION@/x.txt", template="@id@", header="top", footer="@ROW_COUNT@ rows"))
    texts = {name: path.read_text() for name, path in files().items()}
    assert texts == {"north/x.txt": "top\n1\n3\n2 rows\n", "south/x.txt": "top\n2\n1 rows\n"}


def test_each_script_runs_alone(launch, sqlite):
    launch(job("out/@REGION@.sql", table="t", dialect="sqlite", create=True))
    sqlite.client(Path("out/north.sql").read_text())
    assert sqlite.query("select id from t") == [("1",), ("3",)]


@pytest.mark.parametrize("name", ["@v@.csv", "@v@/x.csv", "@v@", "@v@@v@.csv"])
def test_odd_values_stay_inside_and_apart(launch, folder, name):
    values = [v for v in ODD if name != "@v@@v@.csv" or len(v or "") < 100]
    rows = [{"id": str(at), "v": value} for at, value in enumerate(values)]
    launch({"output.filename": f"out/{name}"}, slurper=rows)
    assert os.listdir(folder) == ["out"]
    assert len({name.casefold() for name in files()}) == len(values)
    found = [pl.read_csv(path.read_bytes())["id"].item() for path in files().values()]
    assert sorted(found) == list(range(len(values)))


@pytest.mark.parametrize("name", ["order-date", "Price (EUR)", "a.b", "^a$"])
def test_a_token_may_name_any_column(launch, name):
    launch({"output.filename": f"out/x_@{name}@.csv"}, slurper=[{name: "1"}])
    assert list(files()) == ["x_1.csv"]


def test_two_tokens_that_spell_one_name(launch):
    launch(job("out/@a@-@b@.csv", "a,b\nx-y,z\nx,y-z\n"))
    assert sorted(files()) == ["x-y-z-2.csv", "x-y-z.csv"]


@pytest.mark.parametrize("ending", ["csv", "csv.gz"])
def test_rows_keep_their_order_in_open_files_and_waiting_ones(launch, monkeypatch, ending):
    monkeypatch.setattr(split, "WAITING_BYTES", 1)
    monkeypatch.setattr(split, "MOST_OPEN_FILES", 3)
    chance = random.Random(1)
    odd = {500: "a\nb", 2000: " a"}  # Each makes its batch take another way to be quoted.
    rows = [(str(n), str(chance.randrange(7)), odd.get(n, "a,")) for n in range(9000)]
    frame = pl.DataFrame(rows, ["id", "v", "t"], orient="row")
    launch({"output.filename": f"out/@v@.{ending}"}, slurper=frame)
    for (value,), own in frame.partition_by("v", as_dict=True).items():
        data = Path(f"out/{value}.{ending}").read_bytes()
        data = gzip.decompress(data) if ending == "csv.gz" else data
        assert pl.read_csv(data, infer_schema=False).equals(own)


def test_too_many_values_are_refused(launch, folder):
    with pytest.raises(DataError, match="id has over 10,000 values"):
        launch(job("out/@id@.csv", "id\n" + "".join(f"{n}\n" for n in range(50_000))))
    assert os.listdir(folder) == ["in.csv"]


@pytest.mark.parametrize("dry_run", [False, True])
def test_few_files_are_open_at_once(launch, monkeypatch, dry_run):
    monkeypatch.setattr(split, "MOST_OPEN_FILES", 2)
    counts, finish = [], split.FilesWriter.finish_part

    def counting(*arguments):
        finish(*arguments)
        counts.append(len(os.listdir("/dev/fd")))

    monkeypatch.setattr(split.FilesWriter, "finish_part", counting)
    launch(job("out/@id@.csv", "id\n" + "".join(f"{n}\n" for n in range(40))), dry_run=dry_run)
    assert counts[-1] <= counts[0]
    assert len(files()) == (0 if dry_run else 40)


def test_a_late_failure_leaves_all_as_it_was(launch):
    Path("out/south/x.csv.gz").mkdir(parents=True)
    with pytest.raises(ConfigError, match="is a folder"):
        launch(job("out/@REGION@/x.csv.gz"))
    assert [path.as_posix() for path in Path("out").rglob("*")] == [
        "out/south",
        "out/south/x.csv.gz",
    ]


def test_a_bad_row_makes_no_file_and_is_set_aside_above_the_values(launch):
    report = launch(job("out/@v@/x.csv", "t,v\n=1+1,a\nok,b\n") | {"rejects.max": 1})
    assert sorted(files()) == ["b/x.csv", Path(report.rejects_file).name]
    assert Path("out/b/x.csv").read_text() == "t,v\nok,b\n"
    assert '"in.csv","2"' in Path(report.rejects_file).read_text()


def test_a_value_never_replaces_the_input(launch):
    with pytest.raises(ConfigError, match="both the input and an output"):
        launch(job("@v@.csv", "v\nin\nother\n"))
    assert os.listdir() == ["in.csv"]


def test_no_rows_make_no_file(launch):
    assert "names no file" in launch(job("out/@v@.csv", "v\n")).summary()
    assert os.listdir() == ["in.csv"]


def test_a_misspelt_token_is_refused(launch):
    with pytest.raises(donkey.DonkeyError, match="Did you mean REGION"):
        launch(job("out/@REGOIN@.csv"))


def test_a_preview_shows_each_file(folder):
    assert make_preview(Specification(job("out/@REGION@.csv")), 10).outputs == [
        ("out/north.csv", "id,REGION\n1,north\n3,north\n"),
        ("out/south.csv", "id,REGION\n2,south\n"),
    ]
    assert os.listdir() == ["in.csv"]


def test_each_value_has_its_sheet(launch):
    launch(job("o.xlsx", "id,v\n1,a/b\n2,N\n3,n\n4,\n5,N\n", sheet="@v@"))
    ids = {name: [row[0] for row in rows] for name, rows in sheets("o.xlsx").items()}
    assert ids == {"a_b": ["1"], "N": ["2", "5"], "n 2": ["3"], "null": ["4"]}
    launch(job("o.xlsx", "id,v\n", sheet="@v@"))
    assert sheets("o.xlsx") == {"Sheet1": []}


def test_files_of_sheets(launch):
    launch(job("out/@REGION@.xlsx", sheet="No @id@"))
    assert {name: list(sheets(path)) for name, path in files().items()} == {
        "north.xlsx": ["No 1", "No 3"],
        "south.xlsx": ["No 2"],
    }


def test_under_tables(launch):
    Path("in").mkdir()
    for name in "ab":
        Path(f"in/{name}.csv").write_text(SALES)
    keys = {"tables": "*", "input.dirname": "in"}
    launch(keys | {"output.dirname": "out/@REGION@", "output.ext": "csv"})
    assert sorted(files()) == ["north/a.csv", "north/b.csv", "south/a.csv", "south/b.csv"]
    launch(keys | {"output.filename": "@REGION@.xlsx"})
    assert sheets("south.xlsx") == {"a": [["2", "south"]], "b": [["2", "south"]]}


def test_on_a_store(launch, s3):
    launch(job("-") | s3.target("out/@REGION@/x.csv"))
    assert sorted(s3.contents()) == ["out/north/x.csv", "out/south/x.csv"]


def test_each_watched_file_has_its_own(launch):
    Path("inbox").mkdir()
    Path("inbox/f.csv").write_text(SALES)
    launch({"watch.dirname": "inbox", "watch.settle": 0, "output.filename": "out/@REGION@.csv"})
    assert sorted(files()) == ["north-f.csv", "south-f.csv"]
