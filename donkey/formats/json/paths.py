"""JSONPath names, and the edits of a parsed JSON value that they stand for.

>>> path_of("$.payload.list[*]['a.b']", "keep")
('payload', 'list', Ellipsis, 'a.b')
"""

import re
from collections.abc import Iterable, Iterator
from types import EllipsisType
from typing import Any

from donkey.core.errors import ConfigError, quote_value

Turn = str | int | EllipsisType
"""A member's name, an element's index, or `...` for all of either."""
JsonPath = tuple[Turn, ...]
Tree = dict[Turn, "Tree"]
"""Paths that share their starts. An empty tree is the whole value."""

MOST_INDEX = 10_000
TURN = re.compile(
    r"""(?P<all>\.\*|\[\*\]) | \.(?P<bare>[^.\[\]*]+) | \[(?P<index>[0-9]{1,9})\]
    | \['(?P<single>(?:[^'\\]|\\.)*)'\] | \["(?P<double>(?:[^"\\]|\\.)*)"\]""",
    re.VERBOSE,
)


class NoPlace(Exception):
    """A value can't be put where a path says, or not without the loss of another."""


def is_path(name: str) -> bool:
    return name.startswith(("$.", "$["))


def path_of(name: str, key: str) -> JsonPath:
    turns: list[Turn] = []
    at = 1
    while found := TURN.match(name, at):
        kind, at = str(found.lastgroup), found.end()
        if kind == "all":
            turns.append(...)
        else:
            turns.append(
                int(found[kind]) if kind == "index" else re.sub(r"\\(.)", r"\1", found[kind])
            )
    if at < len(name) or not isinstance(turns[0], str):
        raise ConfigError(
            f"{key}: {quote_value(name)} is not a path that starts at a column",
            "Write $.column.key, $.column.list[0], $.column.list[*] or $['column']['a.b'].",
        )
    return tuple(turns)


def tree_of(paths: Iterable[JsonPath]) -> Tree:
    """Where a path and a longer one are both given, the longer one counts."""
    paths = list(paths)
    firsts = dict.fromkeys(path[0] for path in paths if path)
    return {
        first: tree_of(path[1:] for path in paths if path and path[0] in (first, ...))
        for first in firsts
    }


def keep_paths(value: Any, tree: Tree) -> Any:
    """Only what the tree names, in its order. What it names and the value lacks is null."""
    if not tree:
        return value
    if type(value) is dict:
        if ... in tree:
            return {key: keep_paths(held, tree.get(key, tree[...])) for key, held in value.items()}
        return {key: keep_paths(value.get(key), tree[key]) for key in tree if type(key) is str}
    if type(value) is list:
        if ... in tree:
            return [keep_paths(held, tree.get(at, tree[...])) for at, held in enumerate(value)]
        return [keep_paths(found_at(value, (at,)), tree[at]) for at in tree if type(at) is int]
    return value


def drop_paths(value: Any, ends: list[JsonPath]) -> Any:
    """All but what the paths lead to."""
    if not ends or type(value) not in (dict, list):
        return value
    left = {}
    for turn, held in value.items() if type(value) is dict else enumerate(value):
        rests = [path[1:] for path in ends if path[0] == turn or path[0] is ...]
        if () not in rests:
            left[turn] = drop_paths(held, rests)
    return left if type(value) is dict else list(left.values())


def found_at(value: Any, path: JsonPath) -> Any:
    """What a path without `...` leads to, or None."""
    for turn in path:
        if type(value) is dict:
            value = value.get(turn)
        elif type(value) is list and type(turn) is int and turn < len(value):
            value = value[turn]
        else:
            return None
    return value


def choices(value: Any, path: JsonPath) -> Iterator[JsonPath]:
    """Each way to take the path's `...` turns through this value."""
    if ... not in path:
        yield ()
        return
    fork = path.index(...)
    held = found_at(value, path[:fork])
    turns: Iterable[Turn] = (
        held if type(held) is dict else range(len(held)) if type(held) is list else ()
    )
    for turn in list(turns):
        for rest in choices(held[turn], path[fork + 1 :]):
            yield (turn, *rest)


def resolve_choice(path: JsonPath, choice: JsonPath) -> JsonPath:
    """The path with its `...` turns taken."""
    turns = iter(choice)
    return tuple(next(turns) if turn is ... else turn for turn in path) if choice else path


def put(value: Any, path: JsonPath, new: Any) -> Any:
    """A copy of the value with `new` at the path. Objects and arrays on the way are made."""
    if not path:
        return new
    turn = path[0]
    held = put(found_at(value, (turn,)), path[1:], new)
    if isinstance(turn, str) and (value is None or type(value) is dict):
        return {**(value or {}), turn: held}
    if isinstance(turn, int) and (value is None or type(value) is list):
        elements = value or []
        return [*elements[:turn], *[None] * (turn - len(elements)), held, *elements[turn + 1 :]]
    raise NoPlace(f"is not inside an {'object' if isinstance(turn, str) else 'array'}")
