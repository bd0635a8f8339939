"""JSONPath names, and the edits of a parsed JSON value that they stand for.

>>> parse_path("$.payload.list[*]['a.b']", "keep")
('payload', 'list', Ellipsis, 'a.b')
"""

import re
from collections.abc import Iterable, Iterator
from types import EllipsisType
from typing import Any

from donkey.core.errors import ConfigError, quote_value

Segment = str | int | EllipsisType
"""A member's name, an element's index, or `...` as the wildcard for all of either."""
JsonPath = tuple[Segment, ...]
Tree = dict[Segment, "Tree"]
"""Paths that share their starts. An empty tree is the whole value."""

MOST_INDEX = 10_000
SEGMENT = re.compile(
    r"""(?P<all>\.\*|\[\*\]) | \.(?P<bare>[^.\[\]*]+) | \[(?P<index>[0-9]{1,9})\]
    | \['(?P<single>(?:[^'\\]|\\.)*)'\] | \["(?P<double>(?:[^"\\]|\\.)*)"\]""",
    re.VERBOSE,
)


class PathConflict(Exception):
    """A value can't be put where a path says, or not without the loss of another."""


def is_path(name: str) -> bool:
    return name.startswith(("$.", "$["))


def parse_path(name: str, key: str) -> JsonPath:
    segments: list[Segment] = []
    at = 1
    while found := SEGMENT.match(name, at):
        kind, at = str(found.lastgroup), found.end()
        if kind == "all":
            segments.append(...)
        else:
            segments.append(
                int(found[kind]) if kind == "index" else re.sub(r"\\(.)", r"\1", found[kind])
            )
    if at < len(name) or not isinstance(segments[0], str):
        raise ConfigError(
            f"{key}: {quote_value(name)} is not a path that starts at a column",
            "Write $.column.key, $.column.list[0], $.column.list[*] or $['column']['a.b'].",
        )
    return tuple(segments)


def build_tree(paths: Iterable[JsonPath]) -> Tree:
    """Where a path and a longer one are both given, the longer one counts."""
    paths = list(paths)
    firsts = dict.fromkeys(path[0] for path in paths if path)
    return {
        first: build_tree(path[1:] for path in paths if path and path[0] in (first, ...))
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
        return [keep_paths(find_value(value, (at,)), tree[at]) for at in tree if type(at) is int]
    return value


def drop_paths(value: Any, ends: list[JsonPath]) -> Any:
    """All but what the paths lead to."""
    if not ends or type(value) not in (dict, list):
        return value
    left = {}
    for segment, held in value.items() if type(value) is dict else enumerate(value):
        rests = [path[1:] for path in ends if path[0] == segment or path[0] is ...]
        if () not in rests:
            left[segment] = drop_paths(held, rests)
    return left if type(value) is dict else list(left.values())


def find_value(value: Any, path: JsonPath) -> Any:
    """What a path without `...` leads to, or None."""
    for segment in path:
        if type(value) is dict:
            value = value.get(segment)
        elif type(value) is list and type(segment) is int and segment < len(value):
            value = value[segment]
        else:
            return None
    return value


def expand_wildcards(value: Any, path: JsonPath) -> Iterator[JsonPath]:
    """Each way to take the path's wildcards through this value."""
    if ... not in path:
        yield ()
        return
    wildcard = path.index(...)
    held = find_value(value, path[:wildcard])
    segments: Iterable[Segment] = (
        held if type(held) is dict else range(len(held)) if type(held) is list else ()
    )
    for segment in list(segments):
        for rest in expand_wildcards(held[segment], path[wildcard + 1 :]):
            yield (segment, *rest)


def resolve_wildcards(path: JsonPath, choice: JsonPath) -> JsonPath:
    """The path with its wildcards taken."""
    chosen = iter(choice)
    return tuple(next(chosen) if each is ... else each for each in path) if choice else path


def put_value(value: Any, path: JsonPath, new: Any) -> Any:
    """A copy of the value with `new` at the path. Objects and arrays on the way are made."""
    if not path:
        return new
    segment = path[0]
    held = put_value(find_value(value, (segment,)), path[1:], new)
    if isinstance(segment, str) and (value is None or type(value) is dict):
        return {**(value or {}), segment: held}
    if isinstance(segment, int) and (value is None or type(value) is list):
        elements = value or []
        gap = [None] * (segment - len(elements))
        return [*elements[:segment], *gap, held, *elements[segment + 1 :]]
    raise PathConflict(f"is not inside an {'object' if isinstance(segment, str) else 'array'}")
