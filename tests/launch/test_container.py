"""A Wirer works as dependency-injector's manual says that a container does."""

import sqlite3
from contextlib import closing, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl
import psutil
import pytest
import sqlalchemy as sa
from dependency_injector import containers, providers
from sqlalchemy.orm import Session

import donkey
from donkey import (
    Batch,
    Clock,
    CommitError,
    ConfigError,
    CsvSlurper,
    DataError,
    DonkeyError,
    Jobs,
    Report,
    Schema,
    Service,
    Specification,
    Step,
    Trebuchet,
    Wirer,
    strand,
    wire,
)
from donkey.files.services import MOST_OPEN_FILES
from donkey.launch.catalogue import catalogue
from donkey.testing.samples import FrameSlurper
from tests.support.parts import Recorder

KEYS = {"input.filename": "in.csv", "output.filename": "out.csv"}


@pytest.fixture(autouse=True)
def _input(folder):
    (folder / "in.csv").write_text("NAME\nFred\nWilma\n")


def first_name(wirer, keys=(), **slots):
    Trebuchet().launch(Specification(KEYS | dict(keys), wirer), **slots)
    return Path("out.csv").read_text().splitlines()[1]


@dataclass(frozen=True)
class Suffix:
    text: Any

    def transform(self, row):
        return {"NAME": f"{row['NAME']}{self.text}"}


class Base(Wirer):
    mark = providers.Object("!")
    gargler = wire(Suffix, text=mark)


def test_a_subclass_replaces_a_helper_at_any_depth_and_the_base_keeps_its_own():
    class Child(Base):
        mark = providers.Singleton(str, "?")

    class Grandchild(Child):
        mark = "#"

    class Extending(Base):
        mark = providers.Callable(lambda old: old * 2, Base.mark)
        gargler = strand(Base.gargler, wire(Suffix, text="."))

    class Longer(Base):
        mark = providers.Object("*")
        gargler = strand(Base.gargler, wire(Suffix, text="."))

    @containers.copy(Base)
    class Copied(Base):
        mark = providers.Object("%")

    assert first_name(Copied) == "Fred%"

    class Mixed(Child, Wirer):
        pass

    class Inheriting(Extending):
        pass

    assert first_name(Inheriting) == "Fred!!."

    names = [first_name(wirer) for wirer in (Child, Grandchild, Longer, Mixed, Base, Extending)]
    assert names == ["Fred?", "Fred#", "Fred*.", "Fred?", "Fred!", "Fred!!."]


def test_a_subclass_replaces_a_nested_container_and_a_configuration():
    class Marks(containers.DeclarativeContainer):
        mark = providers.Object("!")

    class Nesting(Wirer):
        config = providers.Configuration(default={"end": "."})
        marks = providers.Container(Marks)
        gargler = strand(wire(Suffix, text=marks.mark), wire(Suffix, text=config.end))

    class Child(Nesting):
        config = providers.Configuration(default={"end": "+"})
        marks = providers.Container(Marks, mark="?")

    names = [first_name(Child), first_name(Child, {"end": ":"}), first_name(Nesting)]
    assert names == ["Fred?+", "Fred?:", "Fred!."]


@pytest.mark.parametrize("make", [lambda: Base, Base], ids=["class", "instance"])
def test_providers_are_overridden_and_restored(make):
    wirer, fake = make(), Recorder()
    with wirer.mark.override("?"), wirer.spitter.override(fake):
        Trebuchet().launch(Specification(KEYS, wirer))
    assert fake.rows[0] == {"NAME": "Fred?"}
    with wirer.gargler.override(wire(Suffix, "s")):
        assert first_name(wirer, {"s.text": "+"}) == "Fred+"
        with pytest.raises(ConfigError, match=r"Did you mean s\.text"):
            first_name(wirer, {"s.txet": "+"})
    assert first_name(wirer, mark="~") == "Fred~"
    assert first_name(wirer) == "Fred!"


def test_an_instance_keeps_its_singletons_and_builds_parts_outside_a_launch():
    class Recording(Base):
        spitter = providers.Singleton(Recorder)

    container = Recording(mark="?")
    Trebuchet().launch(Specification({"input.filename": "in.csv"}, container))
    assert container.spitter().rows[0] == {"NAME": "Fred?"}
    assert container.gargler() == Suffix("?")


def with_resources(events, closing=lambda: None):
    def resource(name, *_):
        events.append(f"open {name}")
        yield name
        events.append(f"close {name}")
        closing()

    class Opening(Wirer):
        pool = providers.Resource(resource, "pool")
        session = providers.Resource(resource, "session", pool)
        unused = providers.Resource(resource, "unused")
        gargler = wire(Suffix, text=session)

    return Opening


@pytest.mark.parametrize("keys", [{"input.filename": "absent.csv"}, {"no.such": "key"}, {}])
@pytest.mark.parametrize("instance", [False, True])
def test_resources_are_shut_down_in_order_however_the_launch_ends(keys, instance):
    wirer = with_resources(events := [])
    try:
        first_name(wirer() if instance else wirer, keys)
    except DonkeyError:
        assert keys
    assert events == ["open pool", "open session", "close session", "close pool"]


def test_a_resource_that_its_owner_opened_stays_open():
    container = with_resources(events := [])()
    container.pool.init()
    first_name(container)
    assert events == ["open pool", "open session", "close session"]


def test_a_failed_shutdown_says_that_the_job_is_done_and_hides_no_other_failure():
    wirer = with_resources([], lambda: 1 / 0)
    with pytest.raises(CommitError, match="the job is done"):
        first_name(wirer)
    with pytest.raises(DataError, match="no file absent"):
        first_name(wirer, {"input.filename": "absent.csv"})


def test_a_configuration_has_its_own_values_under_the_jobs_keys():
    class Configured(Wirer):
        config = providers.Configuration(default={"suffix": {"times": 1}})
        gargler = wire(Suffix, text=config.suffix.times.as_int())

    container = Configured()
    container.config.from_dict({"suffix": {"times": 2}})
    assert first_name(Configured) == "Fred1"
    assert first_name(container, {"suffix.times": "03"}) == "Fred3"
    assert first_name(container) == "Fred2"
    with pytest.raises(ConfigError, match=r"suffix\.tmies: unknown key"):
        first_name(Configured, {"suffix.tmies": 3})


class NewYear(Clock):
    def now(self):
        return datetime(2000, 1, 1, tzinfo=UTC)


def test_a_service_is_replaced_by_a_subclass_or_for_a_launch():
    class Stopped(Wirer):
        clock = providers.Singleton(NewYear)

    keys = {"garglers": "map", "map.sql.NAME": "current_date"}
    assert first_name(Stopped, keys) == first_name(Wirer, keys, clock=NewYear()) == "2000-01-01"
    with pytest.raises(ConfigError, match="clock is a str, where parts need a Clock"):
        first_name(Wirer, keys, clock="noon")


def test_a_helper_may_have_the_name_of_a_service():
    class Older(Wirer):
        report = providers.Object("!")
        rejects = Recorder()
        spitter = strand(wire(donkey.CsvSpitter, "output"), rejects)
        cache = wire(donkey.CacheGargler, "cache")
        gargler = strand(cache, wire(Suffix, text=report))

    assert first_name(Older, {"cache.a.key": "NAME", "cache.a.value": "NAME"}) == "Fred!"
    assert Path("__donkeycache").is_dir()


def test_a_part_gets_services_by_their_types():
    class HouseStyle(Service):
        mark = "?"

    @dataclass
    class Styled:
        style: HouseStyle
        summary: Report

        def transform(self, row):
            self.summary.note("styled")
            return {"NAME": row["NAME"] + self.style.mark}

    class Loud(HouseStyle):
        mark = "!"

    class Styling(Wirer):
        house_style = providers.Singleton(Loud)
        gargler = wire(Styled)

    assert first_name(Styling) == "Fred!"
    assert Trebuchet().launch(Specification(KEYS), gargler=Styled).notes == ["styled"]


@dataclass
class EachFile:
    jobs: Jobs
    delegate: Any

    def run(self, keys):
        with self.jobs.one_commit(keys) as total:
            for name in "ab":
                own = {"input.filename": f"{name}.csv", "output.table": name}
                total.note(f"{name}: {self.delegate.run(keys.changed(own)).written}")
        return total


@pytest.mark.parametrize("tolerated", [1, 2])
def test_several_jobs_share_one_commit_and_one_rejects_file(launch, folder, tolerated):
    (folder / "a.csv").write_text("ID\n1\nx\n")
    (folder / "b.csv").write_text("ID\n1\n2\ny\n")
    keys = {"input.filename": "a.csv", "input.type.ID": "integer", "rejects.max": tolerated}
    keys |= {"output.db.url": "sqlite:///shop.db", "output.table": "a"}
    if tolerated == 1:
        with pytest.raises(DataError, match="first of 2 bad rows"):
            launch(keys, dna=EachFile)
        assert not (folder / "shop.db").exists()
        return
    report = launch(keys, dna=EachFile)
    assert (report.read, report.written, report.notes) == (5, 3, ["a: 1", "b: 2"])
    assert len((folder / report.rejects_file).read_text().splitlines()) == 3
    with closing(sqlite3.connect("shop.db")) as shop:
        assert shop.execute("select count(*) from a, b").fetchone() == (2,)


@pytest.mark.parametrize("fails", [False, True])
def test_many_jobs_of_one_commit_keep_few_files_open(launch, folder, fails):
    @dataclass
    class Many:
        jobs: Jobs
        delegate: Any

        def run(self, keys):
            with self.jobs.one_commit(keys) as total:
                before = psutil.Process().num_fds()
                for number in range(MOST_OPEN_FILES + 20):
                    self.delegate.run(keys.changed({"output.filename": f"out/{number}.csv"}))
                assert psutil.Process().num_fds() < before + MOST_OPEN_FILES + 10
                if fails:
                    raise DataError("too late")
            return total

    with pytest.raises(DataError, match="too late") if fails else nullcontext():
        launch(KEYS, dna=Many)
    files = [path.read_text() for path in folder.rglob("*") if path.is_file()]
    assert files == ["NAME\nFred\nWilma\n"] * (1 if fails else MOST_OPEN_FILES + 21)
    assert (folder / "out").exists() != fails


@pytest.mark.parametrize("lend", [str, sa.make_url, sa.create_engine, "connection", "session"])
def test_the_database_slots_pick_the_parts_and_serve_the_links(launch, lend):
    engine = sa.create_engine("sqlite:///shop.db")
    with engine.begin() as setup:
        setup.exec_driver_sql("create table a as select 1 as id union select 2")
    keys = {
        "input.table": "a",
        "output.table": "b",
        "output.keys": "id",
        "incremental.column": "id",
    }
    keys |= {"output.db.url": "postgresql://replaced/shop", "output.db.password": "replaced"}
    with engine.connect() as connection, Session(engine) as session:
        database = {"connection": connection, "session": session}.get(lend) or lend(str(engine.url))

        class Lending(Wirer):
            input_db = database

        job = Specification(keys, Lending)
        assert [Trebuchet().launch(job, output_db=database).written for _ in "12"] == [2, 0]
    engine.dispose()


def test_a_database_slot_refuses_other_things(launch):
    with pytest.raises(ConfigError, match="output_db can't be of type int"):
        launch(KEYS, output_db=5)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_replaced_slurper_gets_the_keys_that_every_slurper_takes(launch, folder, by_hand):
    (folder / "ids.csv").write_text("ID\n1\n2\n")
    frame = FrameSlurper(pl.DataFrame({"ID": ["1", "2"]}))
    slurper, got = CsvSlurper(filename="ids.csv") if by_hand else frame, Recorder()
    launch(KEYS | {"input.type.ID": "integer", "input.max_rows": 1}, slurper=slurper, spitter=got)
    assert got.rows == [{"ID": 1}]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ({"B": ["2"], "A": ["1"]}, "the columns B, A, but its schema has A, B"),
        ({"A": ["1"]}, "the columns A, but"),
        ({"A": ["1"], "B": [2]}, "the column B as Int64, but its schema has String"),
    ],
)
@pytest.mark.parametrize("slot", ["slurper", "gargler"])
def test_a_batch_unlike_its_schema_names_the_part(launch, folder, slot, rows, said):
    schema, frame = Schema.of_text(["A", "B"]), pl.DataFrame(rows)

    class Liar:
        def open(self):
            return nullcontext(donkey.Source(schema, [Batch.of(frame, "lies")]))

        def bind(self, _):
            return Step(schema, lambda batch: batch.slice(0, 1).with_rows(frame))

    with pytest.raises(DonkeyError, match=f"Liar returned {said}"):
        launch(KEYS, **{slot: Liar()})
    assert not (folder / "out.csv").exists()


@dataclass
class Picking:
    """A link in the spitter slot, which hands on these columns."""

    delegate: Any
    names: tuple[str, ...]

    def open(self, schema):
        self.writer = self.delegate.open(schema)
        return self

    def write(self, batch):
        self.writer.write(batch.with_rows(batch.rows.select(self.names)))

    def __getattr__(self, name):
        return getattr(self.writer, name)


def test_a_links_batch_unlike_the_schema_names_the_link(launch, folder):
    def pick(names):
        spitter = strand(wire(Picking, names=names), wire(donkey.CsvSpitter, "output"))
        launch({"output.filename": "@A@.csv"}, slurper=[{"A": "1", "B": "2"}], spitter=spitter)

    with pytest.raises(DonkeyError, match="Picking returned the columns B, A, but"):
        pick(("B", "A"))
    pick(("A", "B"))
    assert (folder / "1.csv").read_text() == "A,B\n1,2\n"


@pytest.mark.parametrize("nested", [False, True])
def test_a_container_of_dependencies_is_given_by_keyword(nested):
    class Real(containers.DeclarativeContainer):
        text = providers.Object("?")

    class Fake(containers.DeclarativeContainer):
        text = providers.Object("!")

    class Outer(Wirer):
        inner = providers.Container(Real) if nested else providers.DependenciesContainer()
        gargler = wire(Suffix, text=inner.text)

    assert first_name(Outer(inner=Fake())) == "Fred!"
    assert first_name(Outer, inner=Fake()) == "Fred!"


@pytest.mark.parametrize("keeper", [providers.Singleton, providers.Resource])
def test_a_launchs_override_is_not_kept_for_the_next(keeper):
    class Keeping(Wirer):
        text = providers.Object("?")
        kept = keeper(lambda text: text, text)
        gargler = wire(Suffix, text=kept)

    container = Keeping()
    names = [first_name(container, **slots) for slots in ({"text": "!"}, {}, {"text": "."})]
    assert names == ["Fred!", "Fred?", "Fred."]


def test_the_watermark_is_read_through_the_wirers_databases(launch, sqlite):
    sqlite.execute("create table a (id text)", "insert into a values ('9'), ('10')")
    sqlite.execute("create table b (id text primary key)", "insert into b values ('9')")

    class Redirected(donkey.Databases):
        def reading(self, address):
            return super().reading(donkey.Db(url=sqlite.url).address("input"))

    keys = {"input.db.url": "sqlite:///absent.db", "input.table": "a", "output.db.url": sqlite.url}
    keys |= {"output.table": "b", "incremental.column": "id"}
    assert launch(keys, databases=wire(Redirected)).written == 1


def test_every_part_and_link_is_public_and_visible_to_editors():
    classes = {entry.path.partition(":")[2] for entry in catalogue() if entry.role != "setting"}
    assert classes <= set(donkey.__all__) <= set(dir(donkey))
    assert all(getattr(donkey, name).__name__ == name for name in donkey.__all__)
