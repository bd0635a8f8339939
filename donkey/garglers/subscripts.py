"""Which columns a user's function reads, where its code leaves no doubt.

Making a Python value of every cell costs more than most functions do.

>>> sorted(names_read_by(lambda row: row["A"] + row["B"]))
['A', 'B']
>>> names_read_by(lambda row: row["A"] + str(row)) is None
True
"""

import dis
from collections.abc import Callable
from types import FunctionType
from typing import Any

REFLECTION = {"locals", "vars", "eval", "exec", "f_locals", "breakpoint", "set_trace"}


def names_read_by(function: Callable[..., Any]) -> set[str] | None:
    """The names, if the function's every use of its row is `row["NAME"]`."""
    if not isinstance(function, FunctionType) or not function.__code__.co_argcount:
        return None
    code = function.__code__
    row = code.co_varnames[0]
    if row in code.co_cellvars or REFLECTION.intersection(code.co_names):
        return None
    steps = list(dis.get_instructions(code))
    names = set()
    for at, step in enumerate(steps):
        # One instruction may load two variables, of which only the last is on top.
        variables = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        if "FAST" not in step.opname or row not in variables:
            continue
        loaded = "LOAD" in step.opname and row not in variables[:-1]
        if not loaded or not _is_subscript(steps[at + 1 : at + 3]):
            return None
        names.add(steps[at + 1].argval)
    return names


def _is_subscript(steps: list[dis.Instruction]) -> bool:
    if len(steps) < 2 or steps[0].opname != "LOAD_CONST" or not isinstance(steps[0].argval, str):
        return False
    return (steps[1].opname, steps[1].argrepr) in (("BINARY_SUBSCR", ""), ("BINARY_OP", "[]"))
