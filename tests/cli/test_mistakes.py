"""What a newcomer gets wrong. Each answer says what, and what to type, and nothing is written."""

import gzip
import shlex
import sqlite3
import zipfile
from contextlib import closing

import pytest
from click.testing import CliRunner

from donkey import DonkeyError, Specification, Trebuchet
from donkey.cli.main import donkey as command_line

IN = "input.filename=data.csv\n"
OUT = "output.filename=out.csv\n"
JOB = IN + OUT
SCRIPT = f"{IN}output.filename=out.sql\noutput.template="
DATABASE = f"{IN}output.db.url=sqlite:///new.db\n"

# What is typed, or else what the job file holds; the exit status; words of the answer.
MISTAKES = [
    ("donkey rnu job.properties", 2, "Did you mean run?"),
    ("donkey load data.csv", 2, "The commands are copy, compare"),
    ("donkey import data.csv", 2, "donkey copy"),
    ("donkey help run", 2, "donkey run --help"),
    ("donkey job.properties", 2, "donkey run job.properties"),
    ("donkey data.csv", 2, "donkey guess data.csv"),
    ("donkey data.csv out.json", 2, "donkey copy data.csv"),
    ("donkey run", 2, "Missing argument"),
    ("donkey run data.csv out.sql", 2, "donkey guess data.csv"),
    ("donkey run book.csv", 2, "book.csv is data"),
    ("donkey run job", 2, "Did you mean job.properties?"),
    ("donkey run absent.properties", 2, "donkey guess FILE"),
    ("donkey guess data.csv shop.db", 2, "Put --to before"),
    ("donkey guess data.csv --to postgres", 2, "postgresql://user@host/shop"),
    ("donkey guess data.csv --to sqlite://shop.db", 2, "sqlite:///shop.db"),
    ("donkey guess dtaa.csv", 1, "Did you mean data.csv?"),
    ("donkey guess latin.csv", 1, "--set input.encoding="),
    ("donkey copy latin.csv out.json", 1, "--set input.encoding="),
    ("donkey copy data.csv out.sql --mode replace", 2, "--set output.dialect="),
    ("donkey compare data.csv latin.csv", 2, "--set output.encoding="),
    ("donkey guess book.csv", 2, "input.slurper=xlsx"),
    ("input:\n  filename: data.csv\n", 2, "looks like YAML"),
    ("# Mine\n[input]\nfilename=data.csv\n", 2, "looks like INI"),
    ('{"input": {"filename": "data.csv"}}', 2, "looks like JSON"),
    ("ID,NAME\n1,Fred\n", 2, "looks like rows of data"),
    ("".join(f"word{number}\n" for number in range(60)), 2, "and 12 more"),
    (IN, 2, "output.filename is missing"),
    (f"{OUT}input.file=data.csv", 2, "Did you mean input.filename?"),
    (f"{OUT}filename=data.csv", 2, "Did you mean input.filename or output.filename"),
    (f"{OUT}input.filename=C:\\Users\\me\\data.csv", 2, "/ in a path"),
    (f'{OUT}input.filename="data.csv"', 2, "takes no quotes"),
    (f"{OUT}input.filename=sqlite:///shop.db", 2, "goes in db.url"),
    (f"{OUT}input.filename=shop.db", 2, "input.db.url=sqlite:///shop.db"),
    (f"{OUT}input.filename=packed.csv", 2, "Add .gz"),
    (f"{OUT}input.filename=latin.csv", 1, "line 2: the byte 0xfc"),
    (f"{IN}output.filename=$HOME/out.csv", 2, "write ${HOME}"),
    (f"{IN}output.filename=results/", 2, "is a folder"),
    (f"{JOB}input.delimiter=';'", 2, "takes no quotes"),
    (f"{JOB}input.type.ID=lnog", 2, "Did you mean long?"),
    (f"{JOB}input.type.IDD=long", 2, "Did you mean ID?"),
    (f"{JOB}input.type.NAME=long", 1, "set rejects.max"),
    (f"{JOB}filter.where=ID > 1", 2, "list it in garglers="),
    (f"{DATABASE}output.table=staff # all sites", 2, "a line of its own"),
    (f'{DATABASE}output.table="staff"', 2, "takes no quotes"),
    (f"{DATABASE}output.template=insert into t values ('{{NAME}}')", 2, "write @NAME@"),
    (f'{SCRIPT}"insert into t values (@ID@);"', 2, "takes no quotes"),
    *(
        (f"{SCRIPT}insert into t values ('{token}');", 2, "write @NAME@")
        for token in ("{NAME}", "$NAME", "${name}", ":NAME", "@NAME", "%(NAME)s", "%NAME%")
    ),
]


@pytest.mark.parametrize(("mistake", "status", "answer"), MISTAKES)
def test_a_mistake_is_answered(folder, mistake, status, answer):
    typed = mistake.startswith("donkey ")
    (folder / "job.properties").write_text(JOB if typed else mistake)
    (folder / "data.csv").write_text("ID,NAME\n1,Fred\n")
    (folder / "latin.csv").write_text("ID,NAME\n1,Müller\n", encoding="cp1252")
    (folder / "packed.csv").write_bytes(gzip.compress(b"ID\n1\n"))
    with zipfile.ZipFile(folder / "book.csv", "w") as book:
        book.writestr("xl/workbook.xml", "")
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.execute("create table staff (id)")
    before = set(folder.iterdir())
    words = shlex.split(mistake)[1:] if typed else ["run", "job.properties"]
    result = CliRunner().invoke(command_line, words, prog_name="donkey", catch_exceptions=False)
    assert answer in result.stderr
    assert (result.exit_code, result.stdout, set(folder.iterdir())) == (status, "", before)


@pytest.mark.parametrize("config", [5, [None], b"job.properties"])
def test_a_config_of_the_wrong_type(config):
    with pytest.raises(DonkeyError, match="a mapping of keys"):
        Trebuchet().launch(Specification(config))
