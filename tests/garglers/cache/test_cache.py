import shutil
import sqlite3
from collections import Counter
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import CacheGargler, ConfigError, DataError, DonkeyError, wire
from donkey.cache import view as cache_view
from donkey.cache.service import Cache
from donkey.cache.values import decode_value, encode_value
from donkey.files.locking import hold_lock
from donkey.garglers.cache import Entry
from tests.support.keyed import Frame, rows_of

VERSION_1 = Path(__file__).parent / "cache-v1"
VALUES = {
    "null": None,
    "text": "007 'Zoë' \0 \"\n",
    "long": 2**70,
    "double": 0.1,
    "nan": float("nan"),
    "boolean": False,
    "decimal": Decimal("1.50"),
    "binary": b"\0\xff",
    "date": date(1, 1, 1),
    "time": time(12, 30, 0, 5),
    "datetime": datetime(2024, 3, 1, 12),
    "timestamp": datetime(2024, 3, 1, 12, tzinfo=UTC),
    "zoned": datetime(2024, 11, 3, 1, 30, fold=1, tzinfo=ZoneInfo("America/New_York")),
    "interval": timedelta(-1, 2, 3),
    "uuid": UUID(int=7),
    "nested": {1: [("a", {2})], "b": frozenset([None]), (1, 2): {}},
}
RULES = """
from decimal import Decimal

def total(row, cache): return cache.get("total", 0) + Decimal(row["AMOUNT"])
def count(row, cache): return cache.get(row["ID"], 0) + 1
def seen(row, cache): return cache.get(row["ID"])
def first(row, cache): return cache[row["ID"]] == 1
def new(row, cache): return row["ID"] not in cache
def upper(row): return None if row["NAME"] == "Bo" else row["NAME"].upper()
def total_so_far(row, cache): return cache["total"]
def thing(row): return object()
def number(row, cache): return cache.get(row["ID"], len(cache))
def size(row, cache): return len(cache)
def die(row): return row["ID"] != "2" or __import__("os")._exit(9)
"""
NAMES = {"cache.names.key": "id", "cache.names.value": "name"}
TOTAL = {"cache.total.static_key": "total", "cache.total.value_call": "rules:total"}
COUNT = {"cache.count.key": "ID", "cache.count.value_call": "rules:count"}
JOB = {"input.filename": "in.csv", "output.filename": "out.csv", "garglers": "cache"}


@pytest.fixture(autouse=True)
def files(folder):
    Path("rules.py").write_text(RULES)
    Path("in.csv").write_text("ID,NAME,AMOUNT\n1,Ann,1.10\n2,Bo,2.20\n1,Cy,3.30\n,Di,4\n")


@contextmanager
def opened(folder="__donkeycache"):
    cache = Cache(dirname=Path(folder))
    with cache.commit.cleanup:
        yield cache.view()


def stored(folder="__donkeycache"):
    with opened(folder) as cache:
        return dict(cache)


def store_values(folder):
    entry = Entry(key="KEY", value_call=lambda row: VALUES[row["KEY"]])
    rows_of(
        {"cache.dirname": folder},
        slurper=Frame(pl.DataFrame({"KEY": list(VALUES)})),
        gargler=wire(CacheGargler, "cache", entries={"all": entry}),
    )


def test_every_kind_of_entry(launch):
    calls = {"cache.up.key_call": "rules:upper", "cache.up.value_call": "rules:total_so_far"}
    launch(JOB | NAMES | TOTAL | calls)
    assert Path("out.csv").read_text() == Path("in.csv").read_text()
    totals = {"total": "10.60", "ANN": "1.10", "CY": "6.60", "DI": "10.60"}
    assert stored() == {"1": "Cy", "2": "Bo"} | {k: Decimal(v) for k, v in totals.items()}


def test_the_last_row_wins_among_entries_of_columns():
    keys = {"garglers": "cache", "cache.a.key": "A", "cache.a.value": "N"}
    keys |= {"cache.b.key": "B", "cache.b.value": "N"}
    rows_of(keys, slurper=Frame(pl.DataFrame({"A": ["x", "y"], "B": ["y", "x\0"], "N": [1, None]})))
    assert stored() == {"x": 1, "y": None, "x\0": None}


def test_a_later_run_sees_and_keeps_earlier_entries(launch):
    launch(JOB | NAMES | TOTAL | {"cache.dirname": "a/b"})
    launch(JOB | TOTAL | {"cache.dirname": "a/b"})
    assert stored("a/b") == {"1": "Cy", "2": "Bo", "total": Decimal("21.20")}


def test_values_keep_their_type():
    store_values("c")
    assert {key: repr(v) for key, v in stored("c").items()} == {
        k: repr(v) for k, v in VALUES.items()
    }


def test_a_cache_of_version_1_opens():
    found = stored(shutil.copytree(VERSION_1, "c"))
    assert {key: repr(v) for key, v in found.items()} == {k: repr(v) for k, v in VALUES.items()}


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
SCALARS |= st.decimals(allow_nan=False) | st.dates() | st.datetimes() | st.timedeltas()


@given(
    st.recursive(
        SCALARS,
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
    )
)
def test_any_value_comes_back(value):
    assert repr(decode_value(encode_value(value))) == repr(value)


@pytest.mark.parametrize(
    "key", [7, 2.5, 1e21, True, Decimal("1.50"), date(2024, 1, 31), datetime(2024, 1, 31, 12), b"a"]
)
def test_a_typed_key_is_found_by_value_and_by_column(key):
    keys = {"garglers": "cache", "cache.e.key": "K", "cache.e.value": "K"}
    rows_of(keys, slurper=Frame(pl.DataFrame({"K": [key]})))
    with opened() as cache:
        assert repr(cache[key]) == repr(key)
        assert cache.contains(pl.Series([None, key])).to_list() == [False, True]


def test_a_newer_version_and_a_foreign_file_are_refused(launch):
    launch(JOB | NAMES)
    with closing(sqlite3.connect("__donkeycache/cache.sqlite")) as db:
        db.execute("pragma user_version = 2")
    with pytest.raises(DataError, match="version 2; this Donkey reads version 1"):
        launch(JOB | NAMES)
    Path("__donkeycache/cache.sqlite").write_text("no database" * 100)
    with pytest.raises(DataError, match="can't be read as a cache"):
        launch(JOB | NAMES)


def test_a_failed_or_dry_run_leaves_the_cache_or_its_absence(launch, monkeypatch):
    monkeypatch.setattr(cache_view, "MOST_RECENT_CHARACTERS", 0)
    Path("bad.csv").write_text("ID,NAME,AMOUNT\n1,Zed,1\n9,Yan,many\n")
    job = JOB | NAMES | TOTAL | {"cache.dirname": "a/b"}

    def fail_and_try():
        with pytest.raises(DataError, match=r"bad.csv, line 3: total \(rules.py, line 4\)"):
            launch(job | {"input.filename": "bad.csv"})
        assert launch(job, dry_run=True).written == 4

    fail_and_try()
    assert not Path("a").exists()
    launch(job)
    before = Path("a/b/cache.sqlite").read_bytes()
    fail_and_try()
    assert Path("a/b/cache.sqlite").read_bytes() == before


def test_a_killed_run_leaves_nothing_to_clean_up(launch, donkey):
    keys = JOB | NAMES | {"cache.e.static_key": "k", "cache.e.value_call": "rules:die"}
    Path("job.properties").write_text("".join(f"{key}={value}\n" for key, value in keys.items()))
    assert donkey("run", "job.properties").returncode == 9
    with pytest.raises(ConfigError, match="there is no cache"):
        stored()
    launch(JOB | TOTAL)
    assert sorted(path.name for path in Path("__donkeycache").iterdir()) == [
        ".lock",
        "cache.sqlite",
    ]
    assert donkey("run", "job.properties").returncode == 9
    assert stored() == {"total": Decimal("10.60")}


def test_a_bad_row_stores_none_of_its_entries(launch):
    Path("in.csv").write_text("ID,NAME,AMOUNT\n1,Ann,1\n1,Zed,many\n")
    assert launch(JOB | NAMES | TOTAL | {"rejects.max": 1}).rejected == 1
    assert stored() == {"1": "Ann", "total": 1}


def test_a_value_that_cant_be_kept_is_a_bad_row(launch):
    with pytest.raises(DataError, match=r"line 2: thing gave what the cache can't hold.*object"):
        launch(JOB | {"cache.e.key": "ID", "cache.e.value_call": "rules:thing"})


def test_a_second_writer_is_told_who_holds_the_cache_and_a_reader_goes_on(launch):
    launch(JOB | NAMES)
    with hold_lock(Path("__donkeycache/.lock"), "it"):
        with pytest.raises(DonkeyError, match="cache in __donkeycache is in use by process"):
            launch(JOB | NAMES)
        assert launch(JOB | {"garglers": "filter", "filter.cached": "ID"}).written == 3


def test_the_summary_says_what_an_earlier_step_sees(launch):
    keys = JOB | NAMES | {"filter.call": "rules:new"}
    assert launch(keys | {"garglers": "cache,filter"}).notes == []
    assert "only earlier runs" in launch(keys | {"garglers": "filter,cache"}).summary()


def test_a_reader_sees_the_cache_as_it_was_when_it_began(launch):
    launch(JOB | NAMES)
    with opened() as cache:
        launch(JOB | TOTAL)
        assert "total" not in cache
    assert "total" in stored()


@pytest.mark.parametrize("how", [{"filter.cached": "ID"}, {"filter.call": "rules:new"}])
def test_filtering_on_no_cache_is_an_error(launch, how):
    with pytest.raises(ConfigError, match="there is no cache in __donkeycache"):
        launch(JOB | {"garglers": "filter", "rejects.max": 9} | how)
    assert not Path("__donkeycache").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "cache has no entries"),
        (NAMES | {"cache.dirname": "in.csv"}, "folder in.csv can't be made"),
        ({"cache.e.key": "ID"}, "set one of cache.e.value and cache.e.value_call"),
        (NAMES | {"cache.names.static_key": "k"}, "set one of cache.names.key, "),
        (NAMES | {"cache.names.value": "NMAE"}, "Did you mean NAME"),
    ],
)
def test_wrong_entries(launch, keys, message):
    with pytest.raises(ConfigError, match=message):
        launch(JOB | keys)


IDS = [str(n * n % 7) for n in range(24)]


@pytest.mark.parametrize("size", [1, 5, 100])
class TestWhatOtherStepsSee:
    def rows(self, size, keys):
        frame = pl.DataFrame({"ID": IDS, "N": range(len(IDS))})
        return rows_of(keys, slurper=Frame(frame, size))

    def test_a_later_step_sees_entries_up_to_its_row(self, size):
        keys = {"garglers": "cache,filter,map", "filter.where": "N < 3 or N > 12"}
        rows = self.rows(size, keys | COUNT | {"map.call.SEEN": "rules:seen"})
        assert rows == [(IDS[: n + 1].count(IDS[n]),) for n in range(24) if n < 3 or n > 12]
        assert stored() == Counter(IDS)

    def test_the_first_row_of_each_key(self, size):
        rows = self.rows(size, {"garglers": "cache,filter", "filter.call": "rules:first"} | COUNT)
        assert rows == [("0", 0), ("1", 1), ("4", 2), ("2", 3)]

    def test_the_size_is_up_to_its_row(self, size):
        keys = {"garglers": "cache,filter,map", "filter.where": "N <> 1 and N <> 6"}
        keys |= {"cache.e.key": "ID", "cache.e.value_call": "rules:number"}
        rows = self.rows(size, keys | {"map.call.SIZE": "rules:size"})
        assert rows == [(len(set(IDS[: n + 1])),) for n in range(24) if n not in (1, 6)]
        assert stored() == {"0": 0, "1": 1, "4": 2, "2": 3}

    def test_membership_is_up_to_its_row(self, size):
        keys = {"garglers": "cache,filter", "cache.e.key": "N", "cache.e.value": "ID"}
        rows = self.rows(size, keys | {"filter.cached": "ID"})
        assert rows == [(id_, n) for n, id_ in enumerate(IDS) if int(id_) <= n]

    def test_an_earlier_step_sees_only_earlier_runs(self, size):
        keys = {"garglers": "filter,cache", "filter.call": "rules:new"} | COUNT
        assert len(self.rows(size, keys)) == 24
        assert self.rows(size, keys) == []

    def test_two_cache_steps_share_the_cache(self, size):
        keys = {"garglers": "cache,filter,again", "again.gargler": "cache", "filter.where": "N < 7"}
        keys |= {"again.e.static_key": "last", "again.e.value_call": "rules:seen"}
        self.rows(size, keys | COUNT)
        assert stored() == {**Counter(IDS), "last": 2}


def test_a_value_with_nanoseconds_is_a_bad_row(launch):
    times = pl.Series([1_000, 1_001]).cast(pl.Datetime("ns"))
    keys = {"garglers": "cache", "cache.e.key": "K", "cache.e.value": "T", "output.filename": "-"}
    with pytest.raises(DataError, match=r"row 2, column T: .* has nanoseconds"):
        launch(keys, slurper=pl.DataFrame({"K": ["a", "b"], "T": times}))
