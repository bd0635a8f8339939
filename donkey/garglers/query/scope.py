"""The tables and aliases that one part of a query can see, for finding its expressions' types."""

from copy import deepcopy
from dataclasses import dataclass, field

from donkey.garglers.query.engine import Engine, Types, Value
from donkey.garglers.query.syntax import Node, bare_name, expressions_in, overwrite

LEAVES = ("COLUMN_REF", "POSITIONAL_REFERENCE", "SUBQUERY")


@dataclass(frozen=True)
class Scope:
    engine: Engine
    outer: "Scope | None" = None
    with_clause: str = ""
    from_clause: str = ""
    aliases: dict[str, str] = field(default_factory=dict)
    """The types of the select's named items."""
    _leaves: dict[str, str] = field(default_factory=dict)

    def inner(self, *, with_clause: str = "", from_clause: str = "") -> "Scope":
        return Scope(self.engine, self, with_clause, from_clause)

    def enclose(self, query: str) -> str:
        """A query that can stand alone, and has the columns of this one."""
        if self.from_clause:
            query = f"select enclosed.* {self.from_clause}, lateral ({query}) enclosed"
        if self.with_clause:
            query = f"{self.with_clause} select * from ({query})"
        return self.outer.enclose(query) if self.outer else query

    def types_of(self, query: str) -> Types:
        return self.engine.types_of(self.enclose(query))

    def value_of(self, node: Node) -> Value:
        return Value(self.engine.syntax.expression_sql(node), self.type_of(node))

    def type_of(self, node: Node) -> str:
        """Nothing, if DuckDB does not accept the expression."""
        if node["class"] in LEAVES:
            return self._leaf_type(node)
        # With nulls for its columns, an aggregate or a window needs no `group by` to be accepted.
        bare = deepcopy(node)
        self._blank_leaves(bare)
        return _only(self.engine.types_of(f"select {self.engine.syntax.expression_sql(bare)}"))

    def _leaf_type(self, node: Node) -> str:
        sql = self.engine.syntax.expression_sql(node)
        if sql not in self._leaves:
            self._leaves[sql] = _only(self.types_of(f"select {sql}"))
        return self._leaves[sql] or self.aliases.get(bare_name(node), "")

    def _blank_leaves(self, node: Node) -> None:
        for child in expressions_in(node):
            if child["class"] not in LEAVES:
                self._blank_leaves(child)
            elif kind := self._leaf_type(child):
                overwrite(child, self.engine.syntax.parse_expression(f"null::{kind}"))


def _only(types: Types) -> str:
    return types[0][1] if len(types) == 1 else ""
