"""Rewriting one expression so that DuckDB takes untyped text, and works it out exactly."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from functools import partial
from itertools import islice, product

from donkey.core.errors import ConfigError
from donkey.core.schema import Column
from donkey.garglers.query.coercion import (
    FLOATS,
    Coercion,
    cast,
    digits_of,
    is_moment,
    is_number,
    places_of,
    string_in,
    widen,
)
from donkey.garglers.query.engine import Value
from donkey.garglers.query.scope import Scope
from donkey.garglers.query.syntax import (
    Node,
    arguments_of,
    expressions_in,
    has_star,
    overwrite,
)
from donkey.garglers.query.texts import FINE_DECIMAL, FINE_PLACES, Reading, Text
from donkey.types.names import MOST_DIGITS

EQUALITIES = ("EQUAL", "NOTEQUAL", "DISTINCT_FROM", "NOT_DISTINCT_FROM", "IN", "NOT_IN")
ORDERED_BY_SECOND = ("arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by")
ORDERED_IN_LISTS = ("sort", "reverse_sort", "min", "max", "median", "aggregate", "grade_up")
CALCULATIONS = ("/", "//", "%", "*", "avg", "mean", "median")
ROUNDINGS = ("round", "trunc", "floor", "ceil")
JSON_PICKERS = {"->>": "->>", "json_extract_string": "->>", "json_extract": "->"}
EXACT_JSON = ("json_valid", "json_keys", "json_type", "json_array_length", "json_exists")
JSON_HINT = "Use -> or ->> with a constant. A struct or a list is written as exact JSON."
JSON_TEXT = Text(Column("", untyped=True))
AS_TEXT = Reading("VARCHAR", is_plain=True)
MOST_TRIALS = 64


class Rules:
    """Each changes the node where it stands, once its children have been rewritten."""

    def __init__(self, scope: Scope, coercion: Coercion) -> None:
        self._scope, self._coercion = scope, coercion
        self._engine, self._syntax = scope.engine, scope.engine.syntax

    def apply(self, node: Node) -> None:
        children = list(expressions_in(node))
        match node["class"], node["type"]:
            case ("COMPARISON" | "BETWEEN", _) | (_, "COMPARE_IN" | "COMPARE_NOT_IN"):
                self._compare(children, is_ordered(node["type"]))
            case "CASE", _:
                results = [check["then_expr"] for check in node["case_checks"]]
                self._change([*results, node["else_expr"]], self._coercion.for_choice)
            case _, "OPERATOR_COALESCE":
                self._change(children, self._coercion.for_choice)
            case (_, "ARRAY_SLICE" | "ARRAY_EXTRACT" | "STRUCT_EXTRACT") | ("COLLATE", _):
                self._change(children[:1], lambda values: map(self._indexable, values))
            case "COLUMN_REF", _ if len(names := node["column_names"]) > 1:
                self._indexable(self._scope.value_of(node | {"column_names": names[:-1]}))
            case "LAMBDA", _ if node["syntax_type"] == "SINGLE_ARROW":
                self._set(node, self._pick_json("->", *map(self._scope.value_of, children)))
            case "CAST", _:
                self._set(node, self._cast(node))
            case "FUNCTION" | "WINDOW", _:
                self._call(node, node["function_name"], arguments_of(node))

    def order_by(self, node: Node) -> None:
        """Turn an expression into the key by which it is to be sorted."""
        if node.get("function_name") in ("row", "struct_pack"):
            for field in arguments_of(node):
                self.order_by(field)
        else:
            self._set(node, self._sort_key(node))

    def _call(self, node: Node, name: str, arguments: list[Node]) -> None:
        orders = (node.get("order_bys") or {}).get("orders", [])
        if name == "quantile_cont" and orders:  # `within group`, which must be given numbers.
            self._change([orders[0]["expression"]], self._as_doubles)
            return
        for order in (*orders, *node.get("orders", ()), *node.get("arg_orders", ())):
            self.order_by(order["expression"])
        self._refuse_inexact(name, arguments)
        match name, len(arguments):
            case "min" | "max", 1:
                self._extreme(node, arguments[0])
            case _, 2 | 3 if name.removesuffix("_null") in ORDERED_BY_SECOND:
                self.order_by(arguments[1])
            case "least" | "greatest", _:
                self._compare(arguments, ordered=True)
            case "nullif", 2 if not self._coercion.text_of(self._scope.value_of(arguments[0])):
                self._compare(arguments, ordered=False)
            case "nullif", 2:
                first, _ = values = list(map(self._scope.value_of, arguments))
                one, other = self._coercion.for_comparison(values, ordered=False)
                self._set(node, Value(f"if({one.sql} = {other.sql}, null, {first.sql})"))
            case ("if", 3) | ("ifnull", 2):
                self._change(arguments[-2:], self._coercion.for_choice)
            case "list_value", _:
                self._change(arguments, self._coercion.for_choice)
            case "lag" | "lead", 3:
                self._change(arguments[::2], self._coercion.for_choice)
            case "trim" | "ltrim" | "rtrim", 1:
                if text := self._coercion.text_of(self._scope.value_of(arguments[0])):
                    self._set(node, self._engine.mark(self._syntax.expression_sql(node), text))
            case "to_char", 2:
                self._set(node, self._to_char(*map(self._scope.value_of, arguments)))
            case _, 2 if name in JSON_PICKERS:
                values = list(map(self._scope.value_of, arguments))
                self._set(node, self._pick_json(JSON_PICKERS[name], *values))
            case "min" | "max" | "median" | "quantile" | "quantile_disc", 1 | 2:
                self._change(arguments[:1], lambda values: map(self._as_likeliest, values))
            case "quantile_cont" | "mad", 1 | 2:
                self._change(arguments[:1], self._as_doubles)
            case _:
                self._read_arguments(node, arguments)
        if name in CALCULATIONS:
            self._calculate(node, name, arguments)
        if name in ("date_trunc", "datetrunc") and self._scope.type_of(arguments[-1]) == "DATE":
            self._set(node, cast(self._scope.value_of(node), "DATE"))

    def _read_arguments(self, node: Node, arguments: list[Node]) -> None:
        """If the function takes no text there, try its texts as what they may spell."""
        if not self._scope.type_of(node):
            self._change(arguments, lambda values: map(self._unwrap_json, values))
        values = list(map(self._scope.value_of, arguments))
        texts = list(map(self._coercion.text_of, values))
        if not any(texts) or self._scope.type_of(node):
            return
        options = ([AS_TEXT, *text.readings] if text else [None] for text in texts)
        for readings in islice(product(*options), MOST_TRIALS):
            chosen = {at: reading for at, reading in enumerate(readings) if reading}
            trial = deepcopy(node)
            for at, reading in chosen.items():
                self._set(arguments_of(trial)[at], Value(f"null::{reading.type}"))
            if self._scope.type_of(trial):
                for at, reading in chosen.items():
                    self._set(arguments[at], self._coercion.read(values[at], reading))
                return

    def _to_char(self, value: Value, format: Value) -> Value:
        """DuckDB has none."""
        if string_in(format) is None:
            raise ConfigError("the format of to_char must be a constant")
        if not value.type:
            return value  # DuckDB will say what is wrong with it.
        return self._engine.call(f"to_char({{}}, {_escape_braces(format.sql)})", "VARCHAR", value)

    def _calculate(self, node: Node, name: str, arguments: list[Node]) -> None:
        """DuckDB would use doubles for these, or cut the result to the places of its input."""
        values = list(map(self._scope.value_of, arguments))
        if not all(digits_of(value.type) for value in values):
            return
        places = max(places_of(value.type) for value in values)
        fine = max(places, FINE_PLACES)
        wide, finest = (f"DECIMAL({MOST_DIGITS},{scale})" for scale in (places, fine))
        match name:
            case "/":
                self._set(node, self._engine.call(f"round({{}} / {{}}, {fine})", finest, *values))
            case "//" if any(value.type.startswith("DECIMAL") for value in values):
                whole = f"DECIMAL({MOST_DIGITS},0)"
                self._set(node, self._engine.call(f"cast({{}} // {{}} as {whole})", whole, *values))
            case "%":
                self._change(arguments, widen)
            case "*" if places:  # A product of two short decimals would have to be short too.
                at = [places_of(value.type) for value in values].index(places)
                self._set(arguments[at], cast(values[at], wide))
            case "avg" | "mean":
                self._set(arguments[0], cast(values[0], finest))
                _rename_call(node, "decimal_average")
            case "median":
                _rename_call(node, "quantile_disc")
                lower, upper = (self._with_argument(node, half) for half in ("0.5", "-0.5"))
                total = Value(f"(cast({lower} as {wide}) + {upper})", wide)
                self._set(node, self._engine.call(f"round({{}} * 0.5, {fine})", finest, total))

    def _extreme(self, node: Node, argument: Node) -> None:
        """The value comes out as it was spelt."""
        value, key = self._scope.value_of(argument), self._sort_key(argument)
        if key != value:
            pair = f"{{'key': {key.sql}, 'text': {value.sql}}}"
            self._set(argument, Value(f"case when {value.sql} is not null then {pair} end"))
            self._set(node, Value(f"struct_extract({self._syntax.expression_sql(node)}, 'text')"))

    def _cast(self, node: Node) -> Value:
        value, whole = self._scope.value_of(node["child"]), self._scope.value_of(node)
        target = "DOUBLE" if whole.type == "FLOAT" else whole.type
        text, or_null = self._coercion.text_of(value), node["try_cast"]
        if target == "VARCHAR":
            return self._coercion.as_stated_text(value)
        is_encoded = target == "JSON" and not self._engine.text_of(value.type)
        is_decoded = value.type == "JSON" and not (is_number(target) or target == "BOOLEAN")
        if target != value.type and (is_encoded or is_decoded):
            raise ConfigError(f"{whole.sql} could change the numbers in JSON", JSON_HINT)
        if is_number(target) and not node["type_expr"].get("children") and "DECIMAL" in target:
            # A bare `decimal` has the places that its values need, where DuckDB's has three.
            if text and not or_null:
                return self._coercion.as_number(value)
            target = value.type if digits_of(value.type) else FINE_DECIMAL
        if text and is_moment(target):
            reading = text.moment if text.sources else Reading(_moment_type(target))
            if not (or_null and reading.is_plain):
                value = self._coercion.read(value, reading, or_null=or_null)
        elif text and is_number(target) and text.number.is_plain:
            value = self._coercion.as_number(value)
        elif text and target == "DOUBLE":
            value = self._coercion.read(value, Reading("DOUBLE"), or_null=or_null)
        is_whole = node["child"].get("function_name") in ROUNDINGS and (
            len(arguments_of(node["child"])) == 1
        )
        if digits_of(target) and not is_whole and self._may_round(value, places_of(target)):
            exact = Reading(f"DECIMAL({MOST_DIGITS},{places_of(target)})")
            value = self._coercion.read(value, exact, or_null=or_null)
        how = "try_cast" if or_null else "cast"
        return Value(f"{how}({value.sql} as {target})") if target else whole

    def _may_round(self, value: Value, places: int) -> bool:
        is_loose = value.type in (*FLOATS, "JSON") or bool(self._engine.text_of(value.type))
        return is_loose or places_of(value.type) > places

    def _pick_json(self, arrow: str, document: Value, path: Value) -> Value:
        step = string_in(path)
        if step is None and not path.sql.isdigit():
            raise ConfigError(f"{path.sql} is not a constant path into JSON", JSON_HINT)
        if not document.type:
            return Value(f"({document.sql} {arrow} {path.sql})")
        kind = "JSON" if arrow == "->" else "VARCHAR"
        picked = self._engine.call(f"{{}} {arrow} {_escape_braces(path.sql)}", kind, document)
        return picked if arrow == "->" else self._engine.mark(picked.sql, JSON_TEXT)

    def _refuse_inexact(self, name: str, arguments: list[Node]) -> None:
        if "json" in name and name not in EXACT_JSON and name not in JSON_PICKERS:
            raise ConfigError(f"{name} could change the numbers in JSON", JSON_HINT)
        if name.removeprefix("list_").removeprefix("array_") in set(ORDERED_IN_LISTS) - {name}:
            text = self._engine.text_of(self._scope.type_of(arguments[0]).removesuffix("[]"))
            if text and text.column.untyped and text.sources and text.number.fits_some:
                raise ConfigError(
                    f"{name} would order the numbers in {text.column.name} as text",
                    "Cast them, or use list(… order by …).",
                )

    def _indexable(self, value: Value) -> Value:
        if value.type == "JSON":
            raise ConfigError(
                f"{value.sql} is JSON, in which . and [] could change numbers", JSON_HINT
            )
        return cast(value, "VARCHAR") if self._coercion.text_of(value) else value

    def _sort_key(self, node: Node) -> Value:
        value = self._scope.value_of(node)
        if node["class"] == "COLLATE":
            return value
        if not value.type and has_star(node) and self._engine.worked_out.column.untyped:
            raise ConfigError(f"{value.sql} can't order untyped columns", "Name each column.")
        return self._coercion.sort_key(self._unwrap_json(value))

    def _unwrap_json(self, value: Value) -> Value:
        """As in `map`, JSON is used as the text of its value."""
        return self._pick_json("->>", value, Value("'$'")) if value.type == "JSON" else value

    def _as_likeliest(self, value: Value) -> Value:
        text = self._coercion.text_of(value)
        reading = text and text.column.untyped and text.likeliest
        return self._coercion.read(value, reading) if reading else value

    def _as_doubles(self, values: Sequence[Value]) -> list[Value]:
        read = map(self._as_likeliest, values)
        return [cast(value, "DOUBLE") if is_number(value.type) else value for value in read]

    def _with_argument(self, call: Node, sql: str) -> str:
        added = {"expression": self._syntax.parse_expression(sql)}
        return self._syntax.expression_sql(call | {"arguments": [*call["arguments"], added]})

    def _compare(self, nodes: list[Node], ordered: bool) -> None:
        self._change(nodes, lambda values: map(self._unwrap_json, values))
        self._change(nodes, partial(self._coercion.for_comparison, ordered=ordered))

    def _change(self, nodes: list[Node], how: Callable[[list[Value]], Iterable[Value]]) -> None:
        values = list(map(self._scope.value_of, nodes))
        for node, old, new in zip(nodes, values, how(values), strict=True):
            if new != old:
                self._set(node, new)

    def _set(self, node: Node, value: Value) -> None:
        overwrite(node, self._syntax.parse_expression(value.sql))


def is_ordered(comparison: str) -> bool:
    return comparison.removeprefix("COMPARE_") not in EQUALITIES


def _escape_braces(sql: str) -> str:
    return sql.replace("{", "{{").replace("}", "}}")


def _rename_call(node: Node, name: str) -> None:
    node.update(function_name=name, qualified_name={"path": [name]})


def _moment_type(target: str) -> str:
    return "TIMESTAMP" if target.startswith("TIMESTAMP_") else target.removesuffix("_NS")
