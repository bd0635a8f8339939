import hashlib
import re
import uuid
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import Collector, ConfigError, DataError, Specification, Trebuchet

SECRET = "a secret for these tests"


def mask(values, kind, secret=SECRET, **keys):
    got = Collector()
    keys = {"garglers": "mask", "mask.secret": secret, "mask.as.x": kind, **keys}
    Trebuchet().launch(Specification(keys), slurper=pl.DataFrame({"x": values}), spitter=got)
    return got.frame["x"].to_list()


PINNED = [
    ("hash", "Ada", "dqydpw0fdy2xk1u5"),
    ("hash", "7", "520120367"),
    ("hash", "-12345678901234", "-30774418089994"),
    ("hash", "123e4567-e89b-12d3-a456-426614174000", "f7072cfb-f0dd-4ea9-9943-e170586f6fd4"),
    ("email", "a@b.co", "12vhleaj@example.com"),
    ("email", "ada.lovelace@analytical.engine.org", "16rrpjcpc2ykm97e@example.com"),
    ("name", "Ada", "Zobogujo"),
    ("name", "Ada King Lovelace", "Nulisitun Rumelozos"),
    ("shape", "+44 (0)20 7946-0958", "+40 (1)81 7426-2279"),
    ("hash", "4711" * 6, "548761439766396053544778"),
    ("shape", "Ærø 9b", "Fmu 4j"),
    ("shape", "90210", "62615"),
    ("shape", "ab1 " * 17, "mj5 hs2 ok3 zn4 pr2 vg6 ju3 ps9 eg7 yh0 ck8 be6 cz6 hs9 bp6 wh6 wh4 "),
    ("year", "1815-12-10", "1815-01-01"),
    ("year", "1815-12-10T09:30:00+01:00", "1815-01-01"),
    ("null", "Ada", None),
]


@pytest.mark.parametrize(("kind", "value", "result"), PINNED)
def test_results_never_change_since_users_commit_them(kind, value, result):
    assert mask([value, None], kind) == [result, None]


def test_a_hash_is_keyed_blake2b():
    key = hashlib.blake2b(SECRET.encode()).digest()
    digest = hashlib.blake2b(b"Ada", key=key, person=b"hash", digest_size=16).digest()
    spelt = "".join("abcdefghijklmnopqrstuvwxyz0123456789"[byte % 36] for byte in digest)
    assert mask(["Ada"], "hash") == [spelt]


@pytest.mark.parametrize("kind", ["hash", "email", "name", "shape"])
def test_a_result_depends_on_the_secret_and_not_on_other_rows(kind):
    values = ["Ada Lovelace", "1234567", None, "", "é" * 80, str(uuid.UUID(int=1))]
    together = mask(values, kind)
    assert together == [mask(pl.Series([value], dtype=pl.String), kind)[0] for value in values]
    others = mask(values, kind, SECRET + "!")
    assert [a == b for a, b in zip(together, others, strict=True)] == [not v for v in values]


@pytest.mark.parametrize("kind", ["hash", "shape"])
def test_a_number_gets_the_same_result_in_any_type(kind):
    numbers = [7, 0, -7, 123456, 2**31 - 1]
    results = mask(numbers, kind)
    assert mask(list(map(str, numbers)), kind) == list(map(str, results))
    for dtype in (pl.Int32, pl.Decimal(12, 0)):
        assert mask(pl.Series(numbers).cast(dtype), kind) == results


@pytest.mark.parametrize("kind", ["hash", "shape"])
@pytest.mark.parametrize(
    "numbers",
    [
        pl.int_range(1, 150_000, eager=True),
        pl.int_range(0, 2**15, dtype=pl.Int32, eager=True).cast(pl.Int16),
        pl.int_range(-999, 1000, eager=True),
        pl.int_range(0, 2**16, eager=True).cast(pl.UInt16),
        pl.Series([2**63 - 1 - n for n in range(500)]),
        pl.Series([2**64 - 1 - n for n in range(500)], dtype=pl.UInt64),
    ],
    ids=lambda numbers: str(numbers.dtype),
)
def test_whole_numbers_never_collide_and_fit_their_type(kind, numbers):
    results = mask(numbers, kind)
    assert len(set(results)) == len(numbers)
    assert (pl.Series(results, dtype=numbers.dtype) == numbers).mean() < 0.01


@given(st.lists(st.text(min_size=1, max_size=90), min_size=1, max_size=8))
def test_a_shape_keeps_only_the_shape(texts):
    def shape_of(text):
        return re.sub("[a-z]", "a", re.sub("[A-Z]", "A", re.sub("[0-9]", "0", text)))

    for text, result in zip(texts, mask(texts, "shape"), strict=True):
        pairs = list(zip(shape_of(text), shape_of(result), strict=True))
        assert all(old == new for old, new in pairs if old.isascii())
        assert all(new.isascii() for old, new in pairs if old.isalnum())


def test_results_fit_20_characters_and_emails_go_nowhere():
    values = [f"{n} é{'x' * (n % 15)}" for n in range(2000)]
    for kind in ("hash", "email", "name"):
        results = mask(values, kind)
        assert len(set(results)) == len(values)
        assert all(len(r) <= max(20, len(v)) for r, v in zip(results, values, strict=True))
    assert all(re.fullmatch(r"\w+@example\.com", result) for result in mask(values, "email"))


def test_types_are_kept_where_they_can_hold_the_result():
    assert mask([date(1990, 5, 17)], "year") == [date(1990, 1, 1)]
    assert mask([datetime(1990, 5, 17, 9, 30)], "year") == [datetime(1990, 1, 1)]
    assert mask([Decimal("1234.50")], "shape") == [Decimal(mask(["1234.50"], "shape")[0])]
    assert len(mask([b"\x00\xff", None], "hash")[0]) == 16
    assert mask([[1, 2]], "null") == [None]
    assert mask([date(1990, 5, 17)], "hash") == mask(["1990-05-17"], "hash")
    upper = str(uuid.UUID(int=2**127)).upper()
    assert uuid.UUID(mask([upper], "hash")[0]) == uuid.UUID(mask([upper.lower()], "shape")[0])


def test_a_year_is_read_as_the_input_spells_it(folder, launch):
    (folder / "in.csv").write_text("x\n17/05/1990\n")
    job = {"garglers": "mask", "mask.secret": SECRET, "mask.as.x": "year"}
    job |= {"input.filename": "in.csv", "output.filename": "out.csv"}
    with pytest.raises(DataError, match="line 2, column x"):
        launch(job)
    launch(job | {"input.format.x": "%d/%m/%Y"})
    assert (folder / "out.csv").read_text() == "x\n1990-01-01\n"


@pytest.mark.parametrize(
    ("values", "kind", "keys", "message"),
    [
        (["a"], "hash", {"secret": None}, "mask.secret is missing"),
        (["a"], "hash", {"secret": "hunter2"}, "mask.secret has fewer than 16"),
        (["a"], "blur", {}, "not one of hash, email, name, shape, year, null"),
        (["a"], "hash", {"mask.as.y": "name"}, "mask.as.y: there is no column y"),
        ([1], "year", {}, "year can't mask x, a long"),
        ([[1]], "hash", {}, "Use null"),
    ],
)
def test_refusals(values, kind, keys, message):
    with pytest.raises(ConfigError, match=message):
        mask(values, kind, **keys)


def test_the_lines_to_paste_settle_every_column(folder, launch):
    (folder / "in.csv").write_text(
        'id,E-Mail,First Name,birthDate,"a, b",created_at\n1,ada@real.org,Ada,1815-12-10,x,y\n'
    )
    job = folder / "job.properties"
    keys = f"input.filename=in.csv\noutput.filename=out.csv\ngarglers=mask\nmask.secret={SECRET}\n"
    job.write_text(keys + "mask.keep=*_at\n")
    with pytest.raises(ConfigError, match="neither masked nor kept: id, E-Mail, First") as error:
        launch(job)
    lines = [line for line in error.value.args if line.startswith("mask.")]
    assert lines == [
        "mask.as.E-Mail=email",
        "mask.as.First\\ Name=name",
        "mask.as.birthDate=year",
        'mask.keep=id,"a, b",created_at',
    ]
    assert not (folder / "out.csv").exists()
    job.write_text(keys + "\n".join(lines))
    launch(job)
    assert re.search(r"\n1,\w+@example.com,\w+,1815-01-01,x,y\n", (folder / "out.csv").read_text())


def test_a_cluster_is_refused(folder, launch):
    pytest.importorskip("distributed")
    (folder / "in.csv").write_text("x\n1\n")
    job = {"garglers": "mask", "mask.secret": SECRET, "mask.keep": "*", "cluster.workers": 1}
    with pytest.raises(ConfigError, match="a mask can't run on a cluster"):
        launch(job | {"input.filename": "*.csv", "output.filename": "out.json"})


CODES = [a + b for a in "abcdefgh" for b in "abcdefgh"]


def test_the_job_can_say_which_columns_must_stay_unique(folder):
    results = mask(CODES, "shape")
    assert len(set(results)) < len(results) == len(CODES)
    kept = mask(
        CODES, "shape", **{"mask.unique": "X", "rejects.max": 9, "rejects.filename": "r.csv"}
    )
    assert kept == list(dict.fromkeys(results))
    with pytest.raises(ConfigError, match="no column y"):
        mask(CODES, "shape", **{"mask.unique": "y"})
