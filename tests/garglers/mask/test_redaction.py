"""Nothing that a job with a mask says or writes, beside its rows, shows a real value."""

import logging
import re
import traceback

import pytest
from click.testing import CliRunner

from donkey import ConfigError, DataError, DonkeyError, Step
from donkey.cli.main import donkey as command_line

SECRET = "a secret for these tests"
PRIVATE = ("zelda", "fitzgerald", "4711", SECRET)
MASK = {"garglers": "mask", "mask.secret": SECRET, "mask.as.who": "name", "mask.keep": "*"}
CSV = 'id,who\n1,Ada\n2,"Zelda ""Z"" Fitzgerald 4711"\n'


def refuse(row):
    if row["id"] == "2":
        raise ValueError(f"what is {row['who'].upper()[::-1]}, or {row['who'].lower()}?")
    return True


CASES = {
    "type": ("in.csv", CSV, {"input.type.who": "long", "input.null": "Ada"}),
    "long row": ("in.csv", "id,who\n1,Ada\n2,Zelda,Fitzgerald\n3,Bo\n", {}),
    "open quote": ("in.csv", 'id,who\n1,Ada\n2,"Zelda Fitzgerald\n', {}),
    "json line": ("in.jsonl", '{"who":"Ada"}\n{"who":Zelda Fitzgerald}\n', {}),
    "json document": ("in.json", '[{"who":"Ada"} Zelda]', {}),
    "json member": ("in.jsonl", '{"who":"Ada"}\n{"who":{"zelda":1,"zelda":2}}\n', {}),
    "xml": ("in.xml", "<r><p><who>Ada</who></p><p><who>&Zelda;</who></p></r>", {}),
    "cast": ("in.csv", CSV, {"garglers": "map,mask", "map.sql.who": "cast(upper(who) as int)"}),
    "function": ("in.csv", CSV, {"garglers": "filter,mask", "filter.call": f"{__name__}:refuse"}),
    "lookup": (
        "in.csv",
        CSV + "3,Zelda\n4,Zelda\n",
        {
            "garglers": "lookup,mask",
            "lookup.input.filename": "in.csv",
            "lookup.on": "who",
            "lookup.take": "n=id",
        },
    ),
    "check": ("in.csv", CSV, {"garglers": "check,mask", "check.rule.short": "length(who) < 4"}),
    "unique": (
        "in.csv",
        CSV + "3,Zelda\n4,Zelda\n",
        {"garglers": "check,mask", "check.unique": "who"},
    ),
    "query": (
        "in.csv",
        CSV,
        {"garglers": "query,mask", "query.sql": "select who::int as who from rows where id = 2"},
    ),
    "the mask": ("in.csv", CSV, {"mask.as.who": "year"}),
    "output": ("in.csv", "id,who\n=1+1,Zelda\n", {}),
}


def assert_nothing_shows(*texts):
    # A timing's digits may spell anything.
    said = re.sub(r"seconds\W+[\d.]+", "", "\n".join(map(str, texts)).lower())
    assert not [word for word in PRIVATE if word in said or word[::-1] in said], said


def everything_said(launch, job, folder, caplog):
    caplog.set_level(logging.INFO)
    try:
        said = launch(job)
        assert said.rejected
    except DonkeyError as error:
        said = (*traceback.format_exception(error), vars(error))
    return said, caplog.text, *(path.read_text() for path in folder.glob("*.rejects.csv"))


@pytest.mark.parametrize("case", CASES)
def test_errors_rejects_and_previews(case, launch, folder, caplog):
    name, text, keys = CASES[case]
    (folder / name).write_text(text)
    job = MASK | {"input.filename": name, "output.filename": "out.csv"} | keys
    with pytest.raises(DonkeyError, match=f"{name}|query"):
        launch(job)
    for tolerated in (0, 9):
        said = everything_said(launch, job | {"rejects.max": tolerated}, folder, caplog)
        assert_nothing_shows(*said)
    (folder / "job.properties").write_text("".join(f"{k}={v}\n" for k, v in job.items()))
    for command in (["preview", "-v"], ["run", "--report", "report.json"], ["config"]):
        assert_nothing_shows(CliRunner().invoke(command_line, [*command, "job.properties"]).output)
    assert_nothing_shows((folder / "report.json").read_text())


def test_a_bad_row_still_has_its_place_and_its_reason(launch, folder):
    (folder / "in.csv").write_text("id,who\n1,7\n3,Zelda\n")
    keys = {"input.filename": "in.csv", "output.filename": "out.csv", "input.type.who": "long"}
    launch(MASK | keys | {"rejects.max": 1})
    assert (folder / "donkey.rejects.csv").read_text().splitlines()[1] == (
        '"in.csv","3","column who: *** is not a number","***"'
    )


def test_a_later_run_adds_a_bad_row_that_looks_the_same(launch, folder):
    keys = {"input.filename": "in.csv", "output.filename": "out.csv", "input.type.who": "long"}
    for name in ("Zelda", "Fitzgerald"):
        (folder / "in.csv").write_text(f"id,who\n1,7\n3,{name}\n")
        launch(MASK | keys | {"rejects.max": 1, "rejects.append": True})
    assert len((folder / "donkey.rejects.csv").read_text().splitlines()) == 3


def test_a_printed_job_has_no_secret(folder):
    (folder / "in.csv").write_text(CSV)
    settings = [f"--set={key}={value}" for key, value in MASK.items()]
    done = CliRunner().invoke(command_line, ["copy", "in.csv", "out.csv", "--print-job", *settings])
    assert "mask.secret=${MASK_SECRET}" in done.output
    assert_nothing_shows(done.output)


class Picky:
    def bind(self, schema):
        def apply(batch):
            raise DataError(f"I don't like {batch.rows['who'][-1]}", batch.rows["who"][-1].upper())

        return Step(schema, apply)


def misconfigured(row):
    raise ConfigError(f"no rule for {row['who']} in {CSV}")


class Crashing:
    def open(self):
        raise ValueError(CSV)


def test_a_preview_hides_any_exception(folder):
    job = MASK | {"input.slurper": f"{__name__}:Crashing", "output.filename": "out.csv"}
    (folder / "job.properties").write_text("".join(f"{k}={v}\n" for k, v in job.items()))
    said = CliRunner().invoke(command_line, ["preview", "-v", "job.properties"]).output
    assert "raised ValueError" in said
    assert_nothing_shows(said)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (CSV, {"garglers": "own,mask", "own.gargler": f"{__name__}:misconfigured"}),
        (CSV, {"garglers": "picky,mask", "picky.gargler": f"{__name__}:Picky"}),
        ("Zelda,Leeds\nAda,York\n", {}),
    ],
    ids=["a function's ConfigError", "a user's error", "no header"],
)
def test_errors_that_quote_nothing(text, keys, launch, folder, caplog):
    (folder / "in.csv").write_text(text)
    job = MASK | {"input.filename": "in.csv", "output.filename": "out.csv"} | keys
    with pytest.raises(
        DonkeyError, match=r"a part raised (Data|Config)Error|there is no column who"
    ):
        launch(job)
    assert_nothing_shows(*everything_said(launch, job, folder, caplog))


def test_notes(launch, folder):
    (folder / "in.csv").write_text(
        "who,n\n01/02/4711,1\n03/04/4711,Zelda\n" + "05/06/4711,2\n" * 300
    )
    keys = {"input.filename": "in.csv", "output.filename": "out.csv", "input.types": "guess"}
    notes = launch(MASK | keys).notes
    assert notes
    assert_nothing_shows(*notes)


def test_the_words_of_a_database(postgresql, launch, folder, caplog):
    postgresql.execute(
        "create table t (id int primary key, n int check (n > 0), who text, other text)",
        "insert into t values (1, 1, 'Zelda', 'Fitzgerald')",
    )
    (folder / "in.csv").write_text("id,n,who\n1,1,Ada\n")
    postgresql.execute(
        "create function f() returns trigger language plpgsql"
        " as $$ begin raise 'not %', old.other; end $$",
        "create trigger f before update on t for each row execute function f()",
    )
    upsert = {"output.db.url": postgresql.url, "output.table": "t", "output.mode": "upsert"}
    upsert |= {"input.filename": "in.csv", "output.keys": "id"}
    query = {"input.db.url": postgresql.url, "input.sql": "select who::int from t"}
    for job in (upsert, upsert | {"rejects.max": 1}, query | {"output.filename": "out.csv"}):
        assert_nothing_shows(*everything_said(launch, MASK | job, folder, caplog))
