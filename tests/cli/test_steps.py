import gzip
import re
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner

from donkey.cli.main import donkey

PEOPLE = "ID;NAME;AMOUNT\n1;Ann;50\n2;Bo, Jr;200\n"
ALL_THREE = """
map.from.who=NAME
output.delimiter=|
filter.cached=ID
cache.names.key=ID
cache.names.value=NAME
"""


@pytest.fixture
def cli(folder):
    def cli(line, status=0):
        result = CliRunner().invoke(donkey, line.split())
        assert result.exit_code == status, result.output
        return result.output

    Path("people.csv").write_text(PEOPLE)
    handler = signal.getsignal(signal.SIGTERM)
    yield cli
    signal.signal(signal.SIGTERM, handler)


def text(name):
    return Path(name).read_text()


def test_the_starter_runs_as_it_stands(cli):
    Path("any.csv").write_text("x,y z\n1,\n")
    cli("config")
    cli("transform any.csv")
    cli("filter any.csv")
    cli("cache any.csv")
    assert text("any.transformed.csv") == "x,y z,filled_cells\n1,,1\n"
    assert text("any.filtered.csv") == text("any.csv")
    assert Path("__donkeycache/cache.sqlite").exists()


@pytest.mark.parametrize("command", ["run", "preview"])
def test_a_file_of_single_steps_names_its_commands(cli, command):
    cli("config")
    said = cli(f"{command} donkey.properties --set input.filename=people.csv", 2)
    assert said.splitlines()[0].endswith("run it with `donkey transform|filter|cache FILE`")
    assert "unknown key" not in said
    Path("f.properties").write_text("filter.where=ID = 1")
    assert "`donkey filter FILE -c f.properties`" in cli(f"{command} f.properties", 2)
    whole = "--set input.filename=people.csv --set output.filename=out.csv --set garglers=filter"
    cli(f"{command} f.properties {whole}")


def test_every_example_in_the_starter_runs(cli):
    cli("config job")
    starter = text("job/donkey.properties").replace("input.delimiter=,", "input.delimiter=;")
    Path("job/donkey.properties").write_text(re.sub(r"(?m)^#(?!filter)(?=\w)", "", starter))
    cli("transform people.csv out -c job/donkey.properties")
    assert text("out/people.csv").startswith("ID,NAME,AMOUNT,customer,version,doubled,filled_cells")
    assert "\n1,Ann,50,Ann,10,100,3\n" in text("out/people.csv")
    cli("cache people.csv -c job/donkey.properties")
    for example, rows in zip(re.findall(r"(?m)^#(filter\..*)", starter), (1, 2), strict=True):
        Path("job/filter.properties").write_text(example)
        cli("filter people.csv out -c job/filter.properties -m job/__donkeycache")
        assert text("out/people.csv").count("\n") == 1 + rows


def test_config_overwrites_nothing(cli):
    Path("rules.py").write_text("mine")
    assert "rules.py is already there" in cli("config", 2)
    assert text("rules.py") == "mine"
    assert not Path("donkey.properties").exists()


def test_one_file_holds_all_three_steps(cli):
    Path("donkey.properties").write_text(ALL_THREE + "map.static.v=1")
    Path("known.csv").write_text("ID,NAME\n2,Bo\n")
    assert "there is no cache in __donkeycache" in cli("filter people.csv", 2)
    assert "wrote 1 to known" in cli("cache known.csv known")
    cli("filter people.csv out --cache=known")
    assert text("out/people.csv") == "ID;NAME;AMOUNT\n2;Bo, Jr;200\n"
    cli("transform people.csv .")
    assert text("people.transformed.csv") == "who|v\nAnn|1\nBo, Jr|1\n"
    assert text("people.csv") == PEOPLE


def test_filter_takes_a_delimiter_that_can_only_be_meant_for_it(cli):
    Path("donkey.properties").write_text("filter.where=ID = 1\noutput.delimiter=|")
    cli("filter people.csv")
    assert text("people.filtered.csv") == "ID|NAME|AMOUNT\n1|Ann|50\n"
    Path("donkey.properties").write_text("filter.where=ID = 1\nmap.from.a=ID")
    cli("filter people.csv --set output.delimiter=,")
    assert text("people.filtered.csv") == "ID,NAME,AMOUNT\n1,Ann,50\n"


def test_the_result_has_the_sources_format(cli):
    Path("donkey.properties").write_text("filter.where=n > 1\noutput.delimiter=|\nmap.from.m=n")
    Path("a.jsonl.gz").write_bytes(gzip.compress(b'{"n":1}\n{"n":2}\n'))
    cli("filter a.jsonl.gz")
    assert gzip.decompress(Path("a.filtered.jsonl.gz").read_bytes()) == b'{"n":2}\n'


def test_a_missing_job_file_or_step(cli):
    assert "donkey config" in cli("transform people.csv", 2)
    Path("donkey.properties").write_text("cache.dirname=c\nfilter.cached=ID")
    assert "has no map. keys" in cli("transform people.csv", 2)
    assert "has no cache. keys" in cli("cache people.csv", 2)
