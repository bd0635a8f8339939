"""`->` and `->>`, which pick from JSON and leave its numbers as they are spelt."""

import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.schema import Column, Spelling
from donkey.expressions import casts
from donkey.expressions.terms import Kind, Scope, Term, constant_text, derive_term
from donkey.formats.json.cells import Cells
from donkey.formats.json.paths import JsonPath, is_path, parse_path


def pick_json(document: Term, step: Term, *, as_text: bool) -> Term:
    """`step` is a member's name, an index from 0, or a path such as `$.a[0]`."""
    texts, path = casts.text(document), _path(step)

    def evaluate(scope: Scope) -> pl.Series:
        cells = Cells(scope.broadcast(scope.live(scope(texts))), document.column.name)
        scope.note(cells.faults)
        return cells.at(path, as_text=as_text)

    spelling = Spelling(timezone=document.column.spelling.timezone)
    column = Column("", untyped=as_text, json=not as_text, spelling=spelling)
    return derive_term(column, evaluate, texts)


def _path(step: Term) -> JsonPath:
    text = constant_text(step, "what follows -> or ->>")
    if step.kind is not Kind.TEXT:
        if not text.isdigit():
            raise ConfigError(f"{text} is not an index into JSON", "Elements count from 0.")
        return (int(text),)
    if not (is_path(text) or text == "$"):
        return (text,)
    path = parse_path(f"$.column{text[1:]}", text)[1:]
    if ... in path:
        raise ConfigError(f"{text} may lead to several values", "Use the flatten step.")
    return path
