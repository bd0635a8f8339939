"""Plain Python in a part's place: rows for a Slurper, and a function for a Transformer."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial, update_wrapper
from typing import Any, get_type_hints, is_typeddict

import polars as pl

from donkey.config.filling import Config
from donkey.config.parts import Shape, fields_of


def is_strand(value: Any) -> bool:
    """Whether it is a list of parts, and not of rows."""
    return type(value) in (list, tuple) and not (value and isinstance(value[0], Mapping))


def wrap_rows(config: Config, value: Any, prefix: str) -> Any:
    """A Slurper of the value, with the keys under `prefix`, if it is rows. If not, the value."""
    # Asked of the class, since a pandas table answers for its columns, and may have one named open.
    kind = type(value)
    is_table = kind is pl.LazyFrame or hasattr(kind, "__arrow_c_stream__")
    is_iterable = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    if not is_table and (not is_iterable or hasattr(kind, "open")):
        return value
    from donkey.slurpers.rows import RowsSlurper

    return config.fill(RowsSlurper, prefix, rows=value)


def fill_part(config: Config, part: Callable[..., Any], prefix: str, /, **given: Any) -> Any:
    """As `Config.fill_link`, but a function of a row only has its other parameters set."""
    if not _takes_a_row(config, part, prefix, given):
        return config.fill_link(part, prefix, **given)
    signature = inspect.signature(part)
    options = [each for each in list(signature.parameters.values())[1:] if each.name != "cache"]
    if not options:
        return part

    def set_options(**values: Any) -> Callable[..., Any]:
        function = update_wrapper(partial(part, **values), part)
        del function.__wrapped__  # Or its signature would still ask for the options.
        return function

    set_options.__signature__ = signature.replace(parameters=options)  # type: ignore[attr-defined]
    set_options.__annotations__ = get_type_hints(part, include_extras=True)
    return config.fill(set_options, prefix, **given)


def _takes_a_row(config: Config, part: Any, prefix: str, given: Mapping[str, Any]) -> bool:
    """Any other function builds a part, and keys or services fill all its parameters."""
    if inspect.isclass(part):
        return False
    first = next(iter(inspect.signature(part).parameters.values()), None)
    if first is None or first.default is not first.empty or first.name in (*given, "delegate"):
        return False
    key = f"{prefix}.{first.name}".lstrip(".")
    is_positional = first.kind in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD)
    if not is_positional or key in config.keys or config.keys.under(key):
        return False
    if first.name == "row" or first.annotation is first.empty:
        return True
    with suppress(NameError):  # The annotation is only for a type checker.
        wanted = fields_of(part)[0]
        return wanted.shape is Shape.PER_NAME or wanted.hint is Any or is_typeddict(wanted.hint)
    return True
