"""SQL text to DuckDB's own syntax tree and back, and what a query may not hold."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

import duckdb

from donkey.core.errors import ConfigError, did_you_mean, quote_value
from donkey.core.schema import fold_name

Node = dict[str, Any]

ALL_VALUES = "all_values"
"""Stands for the list of a pivot's values, where the query leaves that to the data."""
QUERY_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE")
TABLE_FUNCTIONS = ("range", "generate_series", "unnest")
AFTER_PIVOT_COLUMN = re.compile(r"[,);]|(?:using|group|order|limit|offset)\b|$", re.IGNORECASE)


class Syntax:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def parse_query(self, sql: str) -> Node:
        ((text,),) = self._connection.execute("select json_serialize_sql(?)", [sql]).fetchall()
        tree = json.loads(text)
        if tree["error"] and tree["error_type"] == "parser":
            raise ConfigError(tree["error_message"])
        if tree["error"] or len(tree["statements"]) != 1:
            raise _no_single_select()
        query: Node = tree["statements"][0]["node"]
        return query

    def parse_expression(self, sql: str) -> Node:
        expression: Node = self.parse_query(f"select {sql}")["select_list"][0]
        return expression

    def query_sql(self, query: Node) -> str:
        tree = json.dumps({"statements": [{"node": query}]})
        ((sql,),) = self._connection.execute("select json_deserialize_sql(?)", [tree]).fetchall()
        return str(sql)

    def expression_sql(self, expression: Node) -> str:
        return self._select_sql([expression | {"alias": ""}], {"type": "EMPTY"})

    def from_sql(self, tables: Node) -> str:
        """The whole clause, which is empty for a select from nothing."""
        return self._select_sql([{"class": "STAR", "type": "STAR"}], tables).removeprefix("*")

    def _select_sql(self, items: list[Node], tables: Node) -> str:
        select = {"type": "SELECT_NODE", "select_list": items, "from_table": tables}
        rest = {"cte_map": {}, "aggregate_handling": "STANDARD_HANDLING"}
        return self.query_sql(select | rest).removeprefix("SELECT ")


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def overwrite(node: Node, new: Node) -> None:
    """Replace a node where it stands. It keeps its alias."""
    alias = {"alias": node["alias"]} if "alias" in node else {}
    node.clear()
    node.update(new | alias)


def walk(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from walk(child)


def expressions_in(tree: Any) -> Iterator[Node]:
    """The outermost expressions below this node or list, but for those of subqueries."""
    for child in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(child, dict) and "class" in child:
            yield child
        elif isinstance(child, list) or (isinstance(child, dict) and "node" not in child):
            yield from expressions_in(child)


def arguments_of(call: Node) -> list[Node]:
    return [argument["expression"] for argument in call.get("arguments", ())]


def literal_of(node: Node, *kinds: str) -> str | None:
    """The text of a constant, if it is of one of these kinds."""
    is_such = node["class"] == "CONSTANT" and node["literal"]["kind"] in kinds
    return node["literal"].get("text", "") if is_such else None


def bare_name(node: Node) -> str:
    """The folded name of a column that stands with no table, or else nothing."""
    names = node.get("column_names", ())
    return fold_name(names[0]) if len(names) == 1 else ""


def has_star(tree: Any) -> bool:
    return any(node.get("class") == "STAR" for node in walk(tree))


def names_in(query: Node) -> set[str] | None:
    """The folded names that may be columns. None if it may use columns without naming them."""
    names: set[str] = set()
    for node in walk(query):
        is_implied = node.get("ref_type") == "NATURAL" or node.get("column_name_alias")
        if is_implied or node.get("type") in ("STAR", "POSITIONAL_REFERENCE", "PIVOT"):
            return None
        if node.get("type") == "BASE_TABLE" and _is_used_as_value(node, query):
            return None
        names.update(map(fold_name, node.get("column_names", []) + node.get("using_columns", [])))
    return names


def _is_used_as_value(table: Node, query: Node) -> bool:
    return fold_name(table["alias"] or table["table_name"]) in map(bare_name, walk(query))


def refuse_outside_access(query: Node, tables: Collection[str], prefix: str) -> None:
    """DuckDB is also locked against all this, but these messages come before any row is read."""
    named = [cte["key"] for node in walk(query) for cte in node.get("cte_map", {}).get("map", ())]
    known = {fold_name(name) for name in (*tables, *named)}
    hint = f"To use another file or database, give it a name with the keys {prefix}.table.NAME.*"
    for node in walk(query):
        kind = node.get("type")
        if kind == "SHOW_REF" or ("cte_map" in node and kind not in QUERY_NODES):
            raise _no_single_select()
        if kind == "BASE_TABLE" and (
            node["schema_name"] or fold_name(node["table_name"]) not in known
        ):
            name = node["table_name"]
            near = did_you_mean(name, tables) or f"The tables are: {', '.join(tables)}"
            raise ConfigError(f"there is no table {quote_value(name)}", near, hint)
        if kind == "TABLE_FUNCTION" and node["function"]["function_name"] not in TABLE_FUNCTIONS:
            name = node["function"]["function_name"]
            raise ConfigError(f"{name} is refused: a query reads only the job's tables", hint)


def mark_open_pivots(sql: str) -> str:
    """DuckDB has no tree for `pivot … on COLUMN` unless `in` follows, so that is added."""
    data = sql.encode()
    starts = [at for at, _ in duckdb.tokenize(sql)]
    pieces, clauses = [], [""]  # The clause that each open bracket has reached.
    for start, end in pairwise([0, *starts, len(data), len(data)]):
        token = data[start:end].decode()
        word = re.split(r"\b(?<=\w)|(?<=\W)", token.lower(), maxsplit=1)[0]
        if clauses[-1] in ("on", "in") and AFTER_PIVOT_COLUMN.match(token):
            pieces.append(f"\n in {ALL_VALUES} " if clauses[-1] == "on" else "")
            clauses[-1] = "on" if word == "," else ""
        pieces.append(token)
        if word == "(":
            clauses.append("")
        elif word == ")" and len(clauses) > 1:
            clauses.pop()
        elif (clauses[-1], word) in (("", "pivot"), ("pivot", "on"), ("on", "in")):
            clauses[-1] = word
        elif word == "join" and clauses[-1] == "pivot":  # It was `from … pivot (…) join … on`.
            clauses[-1] = ""
    return "".join(pieces)


def _no_single_select() -> ConfigError:
    return ConfigError("it must be one select", "The step's rows are those that it returns.")
