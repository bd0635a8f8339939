"""An expression's text becomes sqlglot's tree."""

from typing import Any, ClassVar

from sqlglot import TokenType, exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, TokenError
from sqlglot.parser import Parser as BaseParser
from sqlglot.tokens import Tokenizer as BaseTokenizer

from donkey.core.errors import ConfigError, quote_value

Node = exp.Expr
QUOTING_HINT = "Text goes in 'single quotes', and a name with spaces in \"double quotes\"."
WITH_KEYWORDS = ("CAST", "TRY_CAST", "EXTRACT", "TRIM", "SUBSTRING", "POSITION")


class _Donkey(Dialect):
    """Standard SQL in which a call stays a name and its arguments, so that none is dropped."""

    class Tokenizer(BaseTokenizer):
        IDENTIFIERS: ClassVar[list[Any]] = ['"', "`"]
        KEYWORDS: ClassVar[dict[str, Any]] = {**BaseTokenizer.KEYWORDS, "//": TokenType.DIV}

    class Parser(BaseParser):
        FUNCTIONS: ClassVar[dict[str, Any]] = {}
        LAMBDAS: ClassVar[dict[Any, Any]] = {}  # Or `upper(a -> 'b')` would hold one.
        FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
            name: BaseParser.FUNCTION_PARSERS[name] for name in WITH_KEYWORDS
        }

    def to_json_path(self, path: Node | None) -> Node | None:
        return path


def parse_expression(text: str) -> Node:
    try:
        trees = _Donkey().parse_into(exp.Condition, text)
    except TokenError:
        raise ConfigError("a quote or a comment is never closed", QUOTING_HINT) from None
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise RecursionError from None
        near = error.errors[0].get("highlight") if error.errors else None
        place = f" at {quote_value(near)}" if near else ""
        raise ConfigError(f"{quote_value(text)} is not valid SQL{place}", QUOTING_HINT) from None
    if len(trees) != 1 or trees[0] is None:
        raise ConfigError("give one SQL expression")
    return trees[0]


def sql_text(node: Node) -> str:
    """A part of an expression, for a message."""
    return quote_value(node.sql(comments=False, normalize_functions=False))[1:-1]
