"""Functions that give a row a key: hashes, UUIDs and its number."""

import hashlib
import os

import numpy as np
import polars as pl

from donkey.core.schema import Column
from donkey.expressions import casts
from donkey.expressions.terms import Scope, Term, derive_term
from donkey.types.text import as_uuid

ROW_NUMBER = "\0row number"
"""The name under which a Scope has the rows' numbers. No column has it."""


def digest(algorithm: str, term: Term) -> Term:
    """In hex, of bytes or of the UTF-8 of any other value's text."""
    term = term if term.column.dtype == pl.Binary else casts.text(term)

    def evaluate(scope: Scope) -> pl.Series:
        digests = [
            None
            if data is None
            else hashlib.new(algorithm, data, usedforsecurity=False).hexdigest()
            for data in scope(term).cast(pl.Binary).to_list()
        ]
        return pl.Series(digests, dtype=pl.String)

    return derive_term(pl.String(), evaluate, term)


def uuid() -> Term:
    def evaluate(scope: Scope) -> pl.Series:
        octets = np.frombuffer(bytearray(os.urandom(16 * scope.height)), np.uint8)
        octets[6::16] = octets[6::16] & 0x0F | 0x40  # Version 4.
        octets[8::16] = octets[8::16] & 0x3F | 0x80
        return as_uuid(pl.Series(octets.view("V16").tolist(), dtype=pl.Binary))

    return Term(Column(""), evaluate)


def row_number() -> Term:
    return Term(casts.LONG_COLUMN, lambda scope: scope.column(ROW_NUMBER))
