import gc
import sqlite3
import threading
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pytest
from dependency_injector import providers

from donkey import (
    ConfigError,
    CsvSlurper,
    CsvSpitter,
    Dna,
    DonkeyError,
    Specification,
    Step,
    TableSpitter,
    Trebuchet,
    Wirer,
    strand,
    wire,
)
from donkey.sql.address import Db
from tests.support.parts import Recorder

KEYS = {"input.filename": "in.csv", "output.filename": "out.csv"}


@pytest.fixture(autouse=True)
def _input(folder):
    (folder / "in.csv").write_text("NAME\nFred\nWilma\n")


@dataclass(frozen=True)
class Suffix:
    text: str = "!"

    def transform(self, row):
        return {"NAME": row["NAME"] + self.text}


@dataclass(frozen=True)
class Noting:
    """A link around the Job."""

    name: str
    notes: Any
    delegate: Any

    def run(self, keys):
        self.notes.append(f"before {self.name}")
        report = self.delegate.run(keys.changed({"input.max_rows": 1}))
        self.notes.append(f"after {self.name}: {report.written}")
        return report


class FirstRowOnly:
    """A link around a Spitter."""

    def __init__(self, delegate):
        self.delegate = delegate

    def open(self, schema):
        self.writer = self.delegate.open(schema)
        return self

    def write(self, batch):
        self.writer.write(batch.slice(0, 1))

    def __getattr__(self, name):
        return getattr(self.writer, name)


class Suffixing(Wirer):
    slurper = wire(CsvSlurper, "input")
    gargler = strand(wire(Suffix, "first"), wire(Suffix))


class SuffixingSpecification(Specification):
    wirer = Suffixing

    def __init__(self):
        super().__init__({**KEYS, "first.text": "?"})


def test_slots_left_out_follow_the_keys_and_a_launch_can_be_repeated(folder, capfd):
    for specification in (SuffixingSpecification, SuffixingSpecification()):
        assert Trebuchet().launch(specification).written == 2
        assert (folder / "out.csv").read_text() == "NAME\nFred?!\nWilma?!\n"
    assert capfd.readouterr() == ("", "")


def test_a_subclass_overrides_one_slot(folder):
    class Quieter(Suffixing):
        gargler = wire(Suffix, text=".")

    Trebuchet().launch(Specification(KEYS, Quieter))
    assert (folder / "out.csv").read_text() == "NAME\nFred.\nWilma.\n"


def test_a_slot_is_replaced_for_one_launch_only(folder):
    fake = Recorder()
    Trebuchet().launch(SuffixingSpecification, spitter=fake, gargler=[Suffix("#")])
    assert fake.rows == [{"NAME": "Fred#"}, {"NAME": "Wilma#"}]
    assert fake.calls == ["write", "prepare", "commit"]
    assert not (folder / "out.csv").exists()
    Trebuchet().launch(SuffixingSpecification, gargler=wire(Suffix, "first"))
    assert (folder / "out.csv").read_text() == "NAME\nFred?\nWilma?\n"


def test_dna_around_the_job_runs_outermost_first():
    notes = []

    class Linked(Wirer):
        dna = Dna(wire(Noting, name="a", notes=notes), wire(Noting, name="b", notes=notes))

    Trebuchet().launch(Specification(KEYS, Linked))
    assert notes == ["before a", "before b", "after b: 1", "after a: 1"]


def test_dna_around_one_spitter_of_two(folder):
    plain = Recorder()

    class Linked(Wirer):
        spitter = strand(Dna(wire(FirstRowOnly), wire(CsvSpitter, "output")), plain)

    Trebuchet().launch(Specification(KEYS, Linked))
    assert (folder / "out.csv").read_text() == "NAME\nFred\n"
    assert len(plain.rows) == 2


def test_a_link_with_nothing_after_it_is_refused(launch):
    with pytest.raises(ConfigError, match="FirstRowOnly needs a delegate"):
        launch(KEYS, spitter=Dna(wire(FirstRowOnly)))


def test_a_constructor_can_be_given_another_provider(folder):
    class Provided(Wirer):
        mark = providers.Singleton(str, "*")
        gargler = wire(Suffix, text=mark)

    Trebuchet().launch(Specification(KEYS, Provided))
    assert "Fred*" in (folder / "out.csv").read_text()


def test_keys_name_a_wirer_and_parts(launch, folder):
    (folder / "own_parts.py").write_text(
        "from donkey import Wirer, wire\n"
        "class Upper:\n"
        "    def transform(self, row): return {'NAME': row['NAME'].upper()}\n"
        "class Mine(Wirer):\n"
        "    gargler = wire(Upper)\n"
    )
    for keys in ({"wirer": "own_parts:Mine"}, {"garglers": "up", "up.gargler": "own_parts:Upper"}):
        launch(KEYS | keys)
        assert (folder / "out.csv").read_text() == "NAME\nFRED\nWILMA\n"
        (folder / "out.csv").unlink()


def test_a_plug_in_is_found_through_its_entry_point(launch, folder, monkeypatch):
    (folder / "site/shouting-1.0.dist-info").mkdir(parents=True)
    (folder / "site/shouting-1.0.dist-info/METADATA").write_text("Name: shouting\nVersion: 1.0\n")
    (folder / "site/shouting-1.0.dist-info/entry_points.txt").write_text(
        "[donkey.garglers]\nshout = shouting:Shout\n"
    )
    (folder / "site/shouting.py").write_text(
        "class Shout:\n"
        "    def __init__(self, times: int): self.times = times\n"
        "    def transform(self, row): return {'NAME': row['NAME'] + '!' * self.times}\n"
    )
    monkeypatch.syspath_prepend(folder / "site")
    launch({**KEYS, "garglers": "shout", "shout.times": 2})
    assert "Fred!!" in (folder / "out.csv").read_text()


def test_users_code_runs_on_the_launching_thread(launch):
    threads = set()

    class Noticing:
        def bind(self, schema):
            return Step(schema, lambda batch: threads.add(threading.current_thread()) or batch)

    launch(KEYS, gargler=[Noticing(), Suffix(), Noticing()])
    assert threads == {threading.current_thread()}


def test_an_exception_in_a_gargler_names_the_row(launch):
    class Choking:
        def bind(self, schema):
            def apply(batch):
                if "Wilma" in batch.rows["NAME"]:
                    raise ValueError("no Wilmas")
                return batch

            return Step(schema, apply, pure=True)

    with pytest.raises(DonkeyError, match=r"in\.csv, line 3: .*ValueError: no Wilmas"):
        launch(KEYS, gargler=Choking())


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"garglers": "fitler"}, "Did you mean filter?"),
        ({"input.slurper": "cvs"}, "Did you mean csv?"),
        ({"output.filename": "out.sql"}, "output.template is missing"),
        ({"filter.where": "1 = 1"}, "list it in garglers="),
        ({"wirer": "os:path"}, "not a subclass of donkey.Wirer"),
        ({"garglers": "a", "a.gargler": "collections:UserDict"}, "is no gargler"),
        ({"spitters": "output,b", "b.filename": "./out.csv"}, "two outputs would write out.csv"),
        ({"output.filename": "in.csv"}, "both the input and an output"),
    ],
)
def test_wrong_wiring_is_refused(launch, keys, said):
    with pytest.raises(ConfigError) as refusal:
        launch(KEYS | keys)
    assert said in str(refusal.value)


@pytest.mark.parametrize("part", [Suffix(), Suffix, [wire(Suffix)], (Suffix, None), strand(Suffix)])
def test_a_slot_takes_a_part_however_it_is_given(launch, folder, part):
    class Plain(Wirer):
        gargler = part

    Trebuchet().launch(Specification(KEYS, Plain))
    launch(KEYS | {"output.filename": "again.csv"}, gargler=part)
    for name in ("out.csv", "again.csv"):
        assert (folder / name).read_text() == "NAME\nFred!\nWilma!\n"


@pytest.mark.parametrize("name", ["garglers", "transformer", "Gargler"])
def test_a_misspelt_slot_is_refused_unless_a_slot_uses_it(folder, name):
    part = wire(Suffix)
    with pytest.raises(ConfigError, match="Did you mean gargler"):
        Trebuchet().launch(Specification(KEYS, type("Odd", (Wirer,), {name: part})))
    Trebuchet().launch(Specification(KEYS, type("Odd", (Wirer,), {name: part, "gargler": part})))
    assert "Fred!" in (folder / "out.csv").read_text()


@pytest.mark.parametrize("linked", [False, True])
def test_a_spitter_built_by_hand_is_committed_with_the_job(launch, folder, linked):
    table = TableSpitter(db=Db(url="sqlite:///shop.db"), table="people")
    spitter = wire(FirstRowOnly, delegate=table) if linked else table
    for _ in range(2):
        assert launch(KEYS, spitter=spitter).targets == ["people in shop.db"]
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        assert database.execute("select count(*) from people").fetchone() == (2 if linked else 4,)


def test_parts_built_by_hand_take_text_for_paths_and_spare_the_input(launch):
    slurper = CsvSlurper(filename="in.csv")
    assert launch({}, slurper=slurper, spitter=CsvSpitter(filename="out.csv")).written == 2
    with pytest.raises(ConfigError, match="both the input and an output"):
        launch({}, slurper=slurper, spitter=CsvSpitter(filename="in.csv"))


@pytest.mark.parametrize("wrong", ["job.properties", KEYS, Wirer])
def test_launch_says_that_it_takes_a_specification(wrong):
    with pytest.raises(ConfigError, match="takes a Specification"):
        Trebuchet().launch(wrong)


def test_a_failing_abort_does_not_hide_why_the_job_failed(launch):
    with pytest.raises(DonkeyError, match="write broke"):
        launch(KEYS, spitter=[Recorder(fail_at="abort"), Recorder(fail_at="write")])


def test_a_constructor_that_raises_is_named(launch):
    with pytest.raises(DonkeyError, match=r"Suffix can't be built: TypeError.*txet"):
        launch(KEYS, gargler=wire(Suffix, txet="?"))


@pytest.mark.parametrize("running", [True, False])
def test_a_launch_that_fails_leaves_the_garbage_collector_as_it_was(launch, running):
    (gc.enable if running else gc.disable)()
    try:
        with pytest.raises(ConfigError):
            launch({"no.such": "key"})
        assert gc.isenabled() is running
    finally:
        gc.enable()
