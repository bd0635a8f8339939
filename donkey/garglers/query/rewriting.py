"""Rewriting a whole query: each clause in its own scope, and from the inside out."""

from copy import deepcopy
from functools import cached_property

from donkey.core.errors import ConfigError
from donkey.core.schema import fold_name
from donkey.garglers.query.coercion import NULL, Coercion, cast, is_number, places_of, widen
from donkey.garglers.query.engine import Engine, Types, Value
from donkey.garglers.query.rules import Rules, is_ordered
from donkey.garglers.query.scope import Scope
from donkey.garglers.query.syntax import (
    ALL_VALUES,
    Node,
    bare_name,
    expressions_in,
    has_star,
    literal_of,
    overwrite,
    quote_name,
    quote_text,
    walk,
)


class Rewriter:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._syntax, self._coercion = engine, engine.syntax, Coercion(engine)

    def rewrite(self, query: Node) -> str:
        query = deepcopy(query)
        self._query(query, Scope(self._engine))
        return self._syntax.query_sql(query)

    def _query(self, query: Node, scope: Scope) -> None:
        for entry in query["cte_map"].get("map", ()):
            scope = self._common_table(entry["key"], entry["value"], scope)
        if query["type"] == "SELECT_NODE":
            self._select(query, scope)
            return
        for child in query["children"]:
            self._query(child, scope)
        self._unify(query["children"], scope, by_name=query["setop_type"] == "UNION_BY_NAME")
        if query["modifiers"]:  # Only a select can be ordered by an expression.
            outer = {"modifiers": query["modifiers"], "cte_map": query["cte_map"]}
            inner = self._syntax.query_sql(query | {"modifiers": [], "cte_map": {}})
            overwrite(query, self._syntax.parse_query(f"from ({inner})") | outer)
            self._modifiers(query, scope.inner(from_clause=f"from ({inner})"), scope)

    def _common_table(self, name: str, table: Node, scope: Scope) -> Scope:
        query, columns = table["query_node"], ", ".join(map(quote_name, table["aliases"]))
        head = quote_name(name) + (f"({columns})" if columns else "")

        def scope_with(body: Node, word: str = "") -> Scope:
            return scope.inner(
                with_clause=f"with {word} {head} as ({self._syntax.query_sql(body)})"
            )

        if query["type"] != "RECURSIVE_CTE_NODE":
            self._query(query, scope)
            return scope_with(query)
        start, step = query["left"], query["right"]
        self._query(start, scope)
        # The later rounds bring other values, so nothing is known of the text.
        first = self._values_of(start, scope)
        self._retype(
            start, first, [cast(v, "VARCHAR") if self._coercion.text_of(v) else v for v in first]
        )
        self._query(step, scope_with(start))
        for old, new in zip(first, self._values_of(step, scope_with(start)), strict=False):
            is_loose = not is_number(new.type) or new.type == "DOUBLE"
            if (
                is_number(old.type)
                and old.type != "DOUBLE"
                and new.type != NULL
                and (is_loose or places_of(new.type) > places_of(old.type))
            ):
                raise ConfigError(
                    f"each round of {name} would round {old.sql} to the type of the first",
                    "Cast it to the same type in both parts, after round(…) if need be.",
                )
        return scope_with(query, "recursive")

    def _select(self, select: Node, outer: Scope) -> None:
        self._tables(select["from_table"], outer)
        scope = outer.inner(from_clause=self._syntax.from_sql(select["from_table"]))
        if select["having"]:
            self._expand_aliases(select["having"], select, scope)
        for item in select["select_list"]:
            self._named_expression(item, scope)
            if item["alias"]:
                scope.aliases[fold_name(item["alias"])] = scope.type_of(item)
        clauses = [
            select[key] for key in ("where_clause", "group_expressions", "having", "qualify")
        ]
        for expression in expressions_in(clauses):
            self._expression(expression, scope)
        self._modifiers(select, scope, outer)

    def _expand_aliases(self, node: Node, select: Node, scope: Scope) -> None:
        """In `having`, an alias hides the column of its name, except inside an aggregate."""
        items = {fold_name(item["alias"]): item for item in select["select_list"] if item["alias"]}
        name = bare_name(node)
        if name in items and name not in map(bare_name, select["group_expressions"]):
            overwrite(node, deepcopy(items[name]))
        elif not self._is_aggregate(node):
            for child in expressions_in(node):
                self._expand_aliases(child, select, scope)

    def _is_aggregate(self, node: Node) -> bool:
        is_call = node.get("class") == "FUNCTION" and not node["is_operator"]
        return is_call and node["function_name"] in self._aggregates

    @cached_property
    def _aggregates(self) -> list[str]:
        return self._fetch(
            "select function_name from duckdb_functions() where function_type = 'aggregate'"
        )

    def _modifiers(self, select: Node, scope: Scope, outer: Scope) -> None:
        modifiers = {modifier["type"]: modifier for modifier in select["modifiers"]}
        orders = modifiers.pop("ORDER_MODIFIER", {}).get("orders", [])
        for expression in expressions_in(modifiers):
            self._expression(expression, scope)
        if not orders:
            return
        columns = outer.types_of(self._syntax.query_sql(select | {"modifiers": []}))
        for name, kind in columns:
            scope.aliases.setdefault(fold_name(name), kind)
        if orders[0]["expression"]["class"] == "STAR" and columns:  # `order by all`
            positions = (self._syntax.parse_expression(str(n + 1)) for n in range(len(columns)))
            orders[:] = [orders[0] | {"expression": position} for position in positions]
        for node in (order["expression"] for order in orders):
            if (at := _position_of(node, columns)) is None:
                self._expression(node, scope)
            elif self._engine.text_of(columns[at][1]) or columns[at][1] == "JSON":
                # A sort key can't name a column of the result.
                overwrite(node, self._item_at(at, select["select_list"], columns))
            else:
                continue
            Rules(scope, self._coercion).order_by(node)
        if columns and (distinct := modifiers.get("DISTINCT_MODIFIER")):
            self._distinct_by_window(select, distinct, orders, columns)
        is_by_all = select["aggregate_handling"] == "FORCE_AGGREGATES"
        if is_by_all and columns and not outer.types_of(self._syntax.query_sql(select)):
            self._spell_out_groups(select, columns)

    def _spell_out_groups(self, select: Node, columns: Types) -> None:
        """After `group by all`, DuckDB takes no sort key that is worked out from a group."""
        items = (self._item_at(at, select["select_list"], columns) for at in range(len(columns)))
        places = [str(at + 1) for at, item in enumerate(items) if self._is_grouped(item)]
        stated = self._syntax.parse_query(f"select 1 group by {', '.join(places) or '()'}")
        for key in ("group_expressions", "group_sets", "aggregate_handling"):
            select[key] = stated[key]

    def _is_grouped(self, item: Node) -> bool:
        return any(node.get("class") == "COLUMN_REF" for node in walk(item)) and not any(
            node.get("class") == "WINDOW" or self._is_aggregate(node) for node in walk(item)
        )

    def _distinct_by_window(
        self, select: Node, distinct: Node, orders: list[Node], columns: Types
    ) -> None:
        """DuckDB's `distinct on` holds a row for each key in memory, and a window spills."""
        has_window = any(
            node.get("class") == "WINDOW" for node in walk([orders, select["select_list"]])
        )
        is_plain = not (
            has_window or select["qualify"] or select["aggregate_handling"] != "STANDARD_HANDLING"
        )
        if not (distinct["distinct_on_targets"] and is_plain):
            return
        window = self._syntax.parse_expression("row_number() over () = 1")
        window["left"].update(
            deepcopy({"partitions": distinct["distinct_on_targets"], "orders": orders})
        )
        for node in list(expressions_in(window["left"])):
            if (at := _position_of(node, columns)) is not None:
                overwrite(node, self._item_at(at, select["select_list"], columns))
        select["qualify"] = window
        select["modifiers"].remove(distinct)

    def _item_at(self, at: int, items: list[Node], columns: Types) -> Node:
        stars = [n for n, item in enumerate(items) if item["class"] == "STAR"]
        if not stars or at < stars[0]:
            return deepcopy(items[at])
        if (from_end := at - len(columns)) > stars[-1] - len(items):
            return deepcopy(items[from_end])
        name = columns[at][0]
        replaced: dict[str, Node] = {
            fold_name(e["key"]): e["value"] for n in stars for e in items[n]["replace_list"]
        }
        if fold_name(name) in replaced:
            return deepcopy(replaced[fold_name(name)])
        table = items[stars[0]]["relation_name"] if len(stars) == 1 else ""
        return self._syntax.parse_expression(".".join(map(quote_name, filter(None, (table, name)))))

    def _tables(self, tables: Node, scope: Scope) -> None:
        match tables["type"]:
            case "SUBQUERY":
                self._query(tables["subquery"]["node"], scope)
            case "JOIN":
                self._join(tables, scope)
            case "PIVOT":
                self._pivot(tables, scope)
            case _:
                for expression in expressions_in(tables):
                    self._expression(expression, scope)

    def _join(self, join: Node, scope: Scope) -> None:
        self._tables(join["left"], scope)
        left = scope.inner(from_clause=self._syntax.from_sql(join["left"]))
        self._tables(join["right"], left)
        right = self._syntax.from_sql(join["right"])
        if join["condition"]:
            both = f"{left.from_clause}, {right.strip().removeprefix('FROM')}"
            self._expression(join["condition"], scope.inner(from_clause=both))
        elif join["using_columns"] or join["ref_type"] == "NATURAL":
            mine, theirs = (
                {fold_name(name): kind for name, kind in scope.types_of(f"select * {side}")}
                for side in (left.from_clause, right)
            )
            for name in set(
                map(fold_name, join["using_columns"]) if join["using_columns"] else mine
            ):
                if name in mine and name in theirs:
                    self._check_using(name, [mine[name], theirs[name]], join["ref_type"] == "ASOF")

    def _check_using(self, name: str, kinds: list[str], is_ordered: bool) -> None:
        """`using` has no place for a cast, so DuckDB's own must be exact."""
        for kind, other in (kinds, kinds[::-1]):
            if not (text := self._engine.text_of(kind)):
                continue
            reading = text.number if is_number(other) else text.moment
            if self._engine.text_of(other):
                is_exact = not (is_ordered and text.number.fits_some)
            elif is_number(other):
                is_exact = reading.is_plain and places_of(reading.type) <= places_of(other)
            else:
                is_exact = reading.is_plain and reading.type in (other, "DATE")
            if not is_exact:
                raise ConfigError(
                    f"the text in {name} can't be joined by using", "Join it with on."
                )

    def _pivot(self, pivot: Node, outer: Scope) -> None:
        self._tables(pivot["source"], outer)
        source = self._syntax.from_sql(pivot["source"])
        scope, aggregates = outer.inner(from_clause=source), pivot["aggregates"]
        for aggregate in aggregates:
            (self._named_expression if len(aggregates) > 1 else self._expression)(aggregate, scope)
        for column in pivot["pivots"]:
            for expression in column["pivot_expressions"]:
                self._expression(expression, scope)
            if column["pivot_enum"] == ALL_VALUES:
                value = scope.value_of(column["pivot_expressions"][0])
                key = self._coercion.sort_key(Value("spread", value.type)).sql
                spread = f"select distinct {value.sql} as spread {source} where spread is not null"
                sql = f"select spread::varchar from ({outer.enclose(spread)}) order by {key}, 1"
                found = map(quote_text, self._fetch(sql))
                listed = f"from t pivot (count(*) for x in ({', '.join(found) or 'null'}))"
                (stated,) = self._syntax.parse_query(listed)["from_table"]["pivots"]
                column.update(pivot_enum="", entries=stated["entries"])

    def _unify(self, queries: list[Node], scope: Scope, *, by_name: bool) -> None:
        """The columns of a union, which DuckDB would round, or no longer know for untyped."""
        before = [self._values_of(query, scope) for query in queries]
        after = [list(values) for values in before]
        stacks: dict[object, list[tuple[int, int]]] = {}
        for side, values in enumerate(before):
            for at, value in enumerate(values):
                stacks.setdefault(fold_name(value.sql) if by_name else at, []).append((side, at))
        for places in stacks.values():
            stack = [before[side][at] for side, at in places]
            is_text = all(self._coercion.text_of(value) or value.type == NULL for value in stack)
            unified = self._coercion.merge_texts(stack) if is_text else widen(stack)
            for (side, at), value in zip(places, unified, strict=True):
                after[side][at] = value
        for query, old, new in zip(queries, before, after, strict=True):
            self._retype(query, old, new)

    def _values_of(self, query: Node, scope: Scope) -> list[Value]:
        columns = scope.types_of(f"from ({self._syntax.query_sql(query)})")
        return [Value(quote_name(name), kind) for name, kind in columns]

    def _retype(self, query: Node, old: list[Value], new: list[Value]) -> None:
        if new != old:
            items = ", ".join(f"{b.sql} as {a.sql}" for a, b in zip(old, new, strict=True))
            sql = f"select {items} from ({self._syntax.query_sql(query)})"
            overwrite(query, self._syntax.parse_query(sql))

    def _named_expression(self, node: Node, scope: Scope) -> None:
        """Its column keeps the name that it would have had."""
        stated = self._syntax.expression_sql(node)
        self._expression(node, scope)
        if not (node["alias"] or has_star(node) or self._syntax.expression_sql(node) == stated):
            node["alias"] = stated

    def _expression(self, node: Node, scope: Scope) -> None:
        for child in list(expressions_in(node)):
            self._expression(child, scope)
        if node["class"] != "SUBQUERY":
            Rules(scope, self._coercion).apply(node)
            return
        query = node["subquery"]["node"]
        self._query(query, scope)
        if node["subquery_type"] == "ANY" and len(old := self._values_of(query, scope)) == 1:
            sides = [scope.value_of(node["child"]), *old]
            left, *new = self._coercion.for_comparison(sides, is_ordered(node["comparison_type"]))
            overwrite(node["child"], self._syntax.parse_expression(left.sql))
            self._retype(query, old, new)

    def _fetch(self, sql: str) -> list[str]:
        return [text for rows in self._engine.run(sql)[1] for text in rows.column(0).to_pylist()]


def _position_of(node: Node, columns: Types) -> int | None:
    """Which column of the result a number or a bare name means in `order by`, from 0."""
    names = [fold_name(name) for name, _ in columns]
    if bare_name(node) in names:
        return names.index(bare_name(node))
    number: int = int(literal_of(node, "INTEGER") or 0) or node.get("index", 0)
    return number - 1 if 0 < number <= len(columns) else None
