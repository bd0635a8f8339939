"""The functions that an expression may call."""

import inspect
import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from donkey.core.errors import ConfigError, did_you_mean
from donkey.core.report import format_count
from donkey.expressions import arithmetic, dates, identifiers, logic, strings
from donkey.expressions.terms import Term
from donkey.expressions.to_char import to_char

Function = Callable[..., Term]

_BY_NAMES: dict[str, Function] = {
    "coalesce ifnull nvl": logic.coalesce,
    "nullif": logic.nullif,
    "if iif": logic.if_,
    "least": partial(logic.extreme, operator.lt),
    "greatest": partial(logic.extreme, operator.gt),
    "abs": arithmetic.absolute,
    "sign": arithmetic.sign,
    "mod": partial(arithmetic.calculate, "%"),
    "round": partial(arithmetic.round_number, "round"),
    "trunc": partial(arithmetic.round_number, "trunc"),
    "floor": partial(arithmetic.round_number, "floor"),
    "ceil ceiling": partial(arithmetic.round_number, "ceil"),
    "power pow": arithmetic.power,
    "sqrt": lambda term: arithmetic.approximate(np.sqrt, term),
    "exp": lambda term: arithmetic.approximate(np.exp, term),
    "ln": lambda term: arithmetic.approximate(np.log, term),
    "log10": lambda term: arithmetic.approximate(np.log10, term),
    "upper ucase": strings.upper,
    "lower lcase": strings.lower,
    "initcap": strings.initcap,
    "reverse": strings.reverse,
    "trim btrim": partial(strings.trim, lambda s, chars: s.str.strip_chars(chars)),
    "ltrim": partial(strings.trim, lambda s, chars: s.str.strip_chars_start(chars)),
    "rtrim": partial(strings.trim, lambda s, chars: s.str.strip_chars_end(chars)),
    "length len char_length": strings.length,
    "concat": strings.concat,
    "concat_ws": strings.concat_ws,
    "substring substr": strings.substring,
    "left": strings.left,
    "right": strings.right,
    "replace": strings.replace,
    "lpad": partial(strings.pad, True),
    "rpad": partial(strings.pad, False),
    "split_part": strings.split_part,
    "string_split": strings.split,
    "repeat": strings.repeat,
    "translate": strings.translate,
    "md5": partial(identifiers.digest, "md5"),
    "sha256": partial(identifiers.digest, "sha256"),
    "uuid": identifiers.uuid,
    "row_number": identifiers.row_number,
    "strpos instr": strings.position,
    "starts_with": strings.starts_with,
    "ends_with": strings.ends_with,
    "contains": strings.contains,
    "regexp_like regexp_matches": strings.regexp_like,
    "regexp_extract": strings.regexp_extract,
    "regexp_replace": strings.regexp_replace,
    "date": dates.date,
    "date_part": dates.date_part,
    "date_trunc": dates.date_trunc,
    "date_diff datediff": dates.date_diff,
    "last_day": dates.last_day,
    "make_date": dates.make_date,
    "epoch": dates.epoch,
    "to_char": to_char,
    "strftime": dates.strftime,
    "strptime": dates.strptime,
    **{name: partial(dates.part, name) for name in dates.PERIODS},
}
FUNCTIONS = {name: f for names, f in _BY_NAMES.items() for name in names.split()}
AGGREGATES = {"sum", "count", "avg", "min", "max", "median", "string_agg", "group_concat"}


def find_function(name: str) -> Function:
    if name in AGGREGATES:
        raise ConfigError(
            f"{name} is an aggregate, and an expression sees one row at a time",
            "Within a row, use least or greatest." if name in ("min", "max") else "",
            "The query step groups rows.",
        )
    if name not in FUNCTIONS:
        raise ConfigError(
            f"there is no function {name}",
            did_you_mean(name, FUNCTIONS),
            "The query step has all of DuckDB's functions, and the key `call` takes one in Python.",
        )
    return FUNCTIONS[name]


def call_function(name: str, arguments: Sequence[Term]) -> Term:
    function = find_function(name)
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        given = format_count(len(arguments), "argument")
        raise ConfigError(f"{name} can't take {given}") from None
    return function(*arguments)
