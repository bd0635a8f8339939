"""Which columns a user's function can look at, where its bytecode proves that.

>>> sorted(names_read(lambda row: row["PAY"] if row.get("ACTIVE", "") else None))
['ACTIVE', 'PAY']
>>> names_read(lambda row: {**row}) is None
True
"""

import dis
import sys
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FunctionType, MethodType
from typing import Any

LOADS = {"LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW", "LOAD_DEREF"}
CAPTURES = {"MAKE_CELL", "LOAD_CLOSURE"}
"""These only hand a variable to inner code, which is searched too."""
SEE_ALL_VARIABLES = {
    *("locals", "vars", "eval", "exec", "breakpoint", "set_trace"),
    *("f_locals", "_getframe", "currentframe", "query"),
}
"""The last is pandas'. `PartialRow` stops the job if other code reaches the row by its frame."""


def names_read(function: Callable[..., Any], place: int = 0) -> frozenset[str] | None:
    """None unless that argument is only ever used as in `row["NAME"]` or `row.get("NAME")`."""
    if isinstance(function, MethodType):
        function, place = function.__func__, place + 1
    if not isinstance(function, FunctionType) or function.__code__.co_argcount <= place:
        return None
    if "pydevd" in sys.modules:  # the editors' debugger, which shows the whole row
        return None
    names = set(_uses(function.__code__, function.__code__.co_varnames[place]))
    return None if None in names else frozenset(name for name in names if name is not None)


def _uses(code: CodeType, row: str) -> Iterator[str | None]:
    """The name that each use of the variable looks up, and None for any other use."""
    if SEE_ALL_VARIABLES.intersection(code.co_names):
        yield None
    steps = [s for s in dis.get_instructions(code) if s.opname not in ("EXTENDED_ARG", "PRECALL")]
    for at, step in enumerate(steps):
        # Any other instruction that names it is a use, also one that a later Python brings.
        if step.opname == "LOAD_CONST" or step.opname in CAPTURES:
            continue
        # One instruction may have two variables, of which the last ends on top.
        *others, last = step.argval if isinstance(step.argval, tuple) else [step.argval]
        if row in others:
            yield None
        if last == row:
            is_load = step.opname.endswith(tuple(LOADS))
            yield _looked_up(steps[at + 1 : at + 5]) if is_load else None
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and row in constant.co_freevars:
            yield from _uses(constant, row)


def _looked_up(steps: Sequence[dis.Instruction]) -> str | None:
    match [
        (step.opname, step.argrepr if step.opname == "BINARY_OP" else step.argval) for step in steps
    ]:
        case [("LOAD_CONST", str(name)), ("BINARY_SUBSCR", _) | ("BINARY_OP", "[]"), *_]:
            return name
        case [("LOAD_METHOD" | "LOAD_ATTR", "get"), ("LOAD_CONST", str(name)), *rest]:
            match rest:
                case [("CALL", 1), *_] | [("LOAD_CONST" | "LOAD_SMALL_INT", _), ("CALL", 2)]:
                    return name
    return None
