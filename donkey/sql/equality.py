"""Asking a database which texts are one value to a column, and how it spells them.

It takes `Ann` for `ann` under some collations, and stores `007` as `7`. We model as little of that
as we can: the texts go to the database as literals, in queries that need only the right to select.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
import sqlalchemy as sa

from donkey.sql.connection import Cause, Connection
from donkey.sql.dialects import Dialect, Table
from donkey.sql.results import format_values, wrap_query
from donkey.sql.round_trip import with_given
from donkey.sql.sqlite_times import spell_times
from donkey.sql.structure.model import ForeignKey
from donkey.types.names import DATETIME

MOST_TEXTS = 10_000
MOST_BYTES = 1 << 20
"""These two limit one statement."""
SPLITTERS = 200

# PostgreSQL's numbers for its types: "char", name, text, json and varchar.
VERBATIM_TYPES = (18, 19, 25, 114, 1043)
JSON_TYPE = 114
TYPE_MODIFIER = """
    select atttypmod from pg_catalog.pg_attribute
    where attrelid = cast(cast(:table as text) as regclass) and attname = :name
"""
MYSQL_DECIMALS = (0, 246)
SQLITE_TIMES = {sa.Date: pl.Date(), sa.Time: pl.Time(), sa.DateTime: DATETIME}


@dataclass(frozen=True)
class Rules:
    """How a column treats the text `v`, in SQL."""

    value: str = "v"
    """As a value of the column's type."""
    holds: str = "true"
    """Whether that is the same value, and not a rounded or a cut one."""
    respells: bool = False
    """Whether the value may read back as another text."""
    merges: bool = False
    """Whether values that read back as different texts may be equal."""
    rewrite: Callable[[pl.Series], pl.Series] | None = None
    """Respells the texts here, where no query can."""


class ColumnEquality:
    """A column of a query. It is a `core.roles.Equality`."""

    def __init__(self, connection: Connection, query: str, name: str, table: Table | None) -> None:
        """`table`: the one that the query reads, if it reads just that."""
        self._connection, self._query = connection, query
        self._name, self._table = name, table
        self._cell = connection.dialect.quote(name)
        describe = {
            "sqlite": self._sqlite_rules,
            "postgresql": self._postgresql_rules,
            "mysql": self._mysql_rules,
        }
        self._rules = describe.get(connection.dialect.name, Rules)()
        self.respells, self.merges = self._rules.respells, self._rules.merges

    def respell(self, texts: pl.Series) -> pl.Series:
        rules = self._rules
        if rules.rewrite:
            return rules.rewrite(texts)
        select = f"select n, {self._as_text(rules.value)} from given where {rules.holds}"
        query = partial(with_given, self._connection, query=select)
        answers = self._ask(_keep_askable(texts), query)
        respelt: dict[str, str] = {}
        for some, rows in answers:
            given = some.to_list()
            spellings = zip(rows, _decode_cells(text for _, text in rows), strict=True)
            respelt |= {given[n]: text for (n, _), text in spellings if text is not None}
        return texts.replace(respelt) if respelt else texts

    def find_synonyms(self, texts: pl.Series) -> dict[str, str]:
        if rewrite := self._rules.rewrite:
            distinct = _keep_askable(texts)
            return {a: b for a, b in zip(distinct, rewrite(distinct), strict=True) if a != b}

        def select_stored(some: pl.Series) -> str:
            listed = ", ".join(self._connection.dialect.escape_strings(some))
            cell = f"distinct {self._as_text(self._cell)}"
            return wrap_query(self._query, cell, f"{self._cell} in ({listed})")

        known = [pl.Series(dtype=pl.String)]
        for some, rows in self._ask(self._keep_storable(_keep_askable(texts)), select_stored):
            known += [some, _decode_cells(text for (text,) in rows)]
        groups = self._group(_keep_askable(pl.concat(known)))
        return {text: first for first, *others in groups for text in others}

    def _keep_storable(self, texts: pl.Series) -> pl.Series:
        """Only the texts that are values of the column."""
        if self._rules.holds == "true":
            return texts
        select = f"select n from given where {self._rules.holds}"
        answers = self._ask(texts, partial(with_given, self._connection, query=select))
        return pl.concat([texts.clear(), *(some[[n for (n,) in rows]] for some, rows in answers)])

    def _group(self, texts: pl.Series) -> Iterator[list[str]]:
        """The groups of equal texts. Too many for one statement are first cut into ranges."""
        chunks = list(_cut_chunks(texts))
        if len(chunks) > 1:
            splitters = next(_cut_chunks(texts.sample(min(SPLITTERS, len(texts) // 2), seed=0)))
            ranged = pl.concat(self._assign_ranges(chunk, splitters) for chunk in chunks)
            if ranged["range"].n_unique() > 1:
                for part in ranged.partition_by("range"):
                    yield from self._group(part["text"])
                return
        if len(texts) > 1:
            ranked = pl.DataFrame({"text": texts, "rank": self._rank(texts, self._rules.value)})
            equal = ranked.filter(pl.col("rank").is_duplicated()).sort("text")
            yield from equal.group_by("rank").agg("text")["text"].to_list()

    def _assign_ranges(self, texts: pl.Series, splitters: pl.Series) -> pl.DataFrame:
        """Each text with the number of splitters that sort before it."""
        ranks = self._rank(pl.concat([texts, splitters]), self._rules.value)
        ranges = ranks.tail(len(splitters)).sort().search_sorted(ranks.head(len(texts)))
        return pl.DataFrame({"text": texts, "range": ranges})

    def _rank(self, texts: pl.Series, value: str) -> pl.Series:
        """Their order in the column. Equal ones have the same rank."""
        # The union's first half has no rows, and lends the column's collation to the second.
        lender = wrap_query(self._query, f"-1 as n, {self._cell} as v", "false")
        values = f"{lender} union all select n, {value} from given"
        select = f"select n, dense_rank() over (order by v) from ({values}) ranked"
        rows = self._connection.execute(with_given(self._connection, texts, select))
        return pl.Series([rank for _, rank in sorted(map(tuple, rows))])

    def _ask(
        self, texts: pl.Series, query: Callable[[pl.Series], str]
    ) -> Iterator[tuple[pl.Series, Sequence[Sequence[Any]]]]:
        """Some texts at a time, with the answer. Those that the type refuses are left out."""
        connection = self._connection
        for some in _cut_chunks(texts):
            try:
                with connection.savepoint():
                    rows = connection.execute(query(some))
            except connection.errors as error:
                if connection.diagnose(error)[0] is not Cause.ROWS:
                    raise
                middle = len(some) // 2
                for half in (some[:middle], some[middle:]) if middle else ():
                    yield from self._ask(half, query)
            else:
                yield some, rows

    def _as_text(self, value: str) -> str:
        return _as_text(self._connection, value)

    def _describe(self, cells: str) -> Sequence[Any]:
        """Evaluate SQL about `v`, which is a null of the column's type and collation."""
        empty = wrap_query(self._query, f"{self._cell} as v", limit=0)
        sql = f"select {cells} from (select 1) one left join ({empty}) q on true"
        return self._connection.execute(sql)[0]

    def _declared_type(self) -> object:
        columns = self._connection.catalog.columns(self._table) if self._table else []
        return next((column["type"] for column in columns if column["name"] == self._name), None)

    def _sqlite_rules(self) -> Rules:
        declared = self._declared_type()
        for kind, dtype in SQLITE_TIMES.items():
            if isinstance(declared, kind):
                return Rules(respells=True, merges=True, rewrite=partial(spell_times, dtype))
        execute = self._connection.execute
        empty = wrap_query(self._query, self._cell, limit=0)
        execute(f"create temp table donkey_affinity as {empty}")
        ((affinity,),) = execute("select type from pragma_table_info('donkey_affinity')")
        execute("drop table temp.donkey_affinity")
        # These tell its three collations apart.
        merges = self._rank(pl.Series(["a", "A", "a "]), "v").n_unique() < 3
        if affinity in ("", "TEXT"):
            return Rules(merges=merges)
        number = "cast(v as numeric)"
        return Rules(f"iif({number} = v, {number}, v)", respells=True, merges=merges)

    def _postgresql_rules(self) -> Rules:
        connection = self._connection
        with connection.run(wrap_query(self._query, self._cell, limit=0)) as result:
            oid = result.cursor.description[0][1]
            gives_modifier = connection.engine.driver == "psycopg"
            modifier = result.cursor.pgresult.fmod(0) if gives_modifier else -1
        if self._table and not gives_modifier:
            table = connection.dialect.qualify(self._table)
            ((modifier,),) = connection.execute(TYPE_MODIFIER, table=table, name=self._name)
        bare, full = self._describe(f"format_type({oid}, -1), format_type({oid}, {modifier})")
        if oid == JSON_TYPE:
            return Rules()
        if oid in VERBATIM_TYPES:
            collation = "pg_collation_for(cast(v as text))::regcollation"
            exact = f"(select collisdeterministic from pg_collation where oid = {collation})"
            return Rules(merges=self._describe(exact)[0] is False)
        holds = "true" if bare == full else f"cast(v as {bare}) = cast(v as {full})"
        return Rules(f"cast(v as {full})", holds, respells=True, merges=True)

    def _mysql_rules(self) -> Rules:
        from sqlalchemy.dialects.mysql import SET

        if isinstance(declared := self._declared_type(), SET):
            return Rules(respells=True, rewrite=partial(_order_members, declared.values))
        with self._connection.run(wrap_query(self._query, self._cell, limit=0)) as result:
            _, kind, _, _, _, scale, *_ = result.cursor.description[0]
        if kind in MYSQL_DECIMALS:
            exact = f"v regexp '^[+-]?[0-9]+([.][0-9]{{0,{scale}}}0*)?$'"
            return Rules(f"cast(v as decimal(65, {scale}))", exact, respells=True)
        charset, collation, tried = self._describe("charset(v), collation(v), coalesce(v, 'x')")
        if tried is None:
            # MariaDB's uuid or inet, whose type `coalesce` lends to the text.
            blank = wrap_query(self._query, self._cell, limit=0)
            return Rules(f"coalesce(({blank}), v)", respells=True)
        if charset == "binary":
            return Rules()
        value = f"convert(v using {charset})"
        holds = f"{self._as_text(value)} = {self._as_text('v')}"
        return Rules(f"{value} collate {collation}", holds, merges=True)


def refers(dialect: Dialect, key: ForeignKey) -> str:
    """That the row `c` refers to `p`, which is on the left since SQLite takes its collation."""
    pairs = zip(map(dialect.quote, key.parent_columns), key.columns, strict=True)
    return " and ".join(f"p.{theirs} = c.{dialect.quote(ours)}" for theirs, ours in pairs)


def find_different_spellings(
    connection: Connection, ours: str, theirs: str, source: str, condition: str
) -> list[tuple[str, str]]:
    """The pairs of these two cells that are not the very same text."""
    ours, theirs = _as_text(connection, ours), _as_text(connection, theirs)
    query = f"select distinct {ours}, {theirs} from {source} where {ours} <> {theirs}"
    rows = connection.execute(f"{query} and {condition}")
    left, right = (_decode_cells(row[at] for row in rows) for at in range(2))
    return list(zip(left, right, strict=True))


def _as_text(connection: Connection, value: str) -> str:
    """As it is read, and in a form that `distinct` compares byte by byte."""
    return {
        "sqlite": f"{value} collate binary",
        "postgresql": f"format('%s', {value}) collate \"C\"",
        "mysql": f"cast(convert({value} using utf8mb4) as binary)",
    }[connection.dialect.name]


def _order_members(members: Sequence[str], texts: pl.Series) -> pl.Series:
    """A MySQL `set` holds each member once, in the order of its declaration."""
    given = {text: set(text.split(",")) for text in texts.drop_nulls().unique()}
    ordered = {
        text: ",".join(member for member in members if member in some)
        for text, some in given.items()
        if some.issubset(members)
    }
    return texts.replace(ordered) if ordered else texts


def _keep_askable(texts: pl.Series) -> pl.Series:
    """No literal carries NUL to every database."""
    distinct = texts.alias("text").drop_nulls().unique(maintain_order=True)
    return distinct.filter(~distinct.str.contains("\0", literal=True))


def _cut_chunks(texts: pl.Series) -> Iterator[pl.Series]:
    weights = texts.str.len_bytes().cast(pl.Int64) + MOST_BYTES // MOST_TEXTS
    numbered = pl.DataFrame({"text": texts, "chunk": (weights.cum_sum() - 1) // MOST_BYTES})
    return (part["text"] for part in numbered.partition_by("chunk"))


def _decode_cells(cells: Iterator[object]) -> pl.Series:
    return format_values(cell.decode() if isinstance(cell, bytes) else cell for cell in cells)
