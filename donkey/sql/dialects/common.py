"""With no dialect set: what databases read alike."""

from collections.abc import Mapping

from donkey.sql.dialects.base import Dialect


class Common(Dialect):
    name = "common"
    name_quotes = '"`'
    dollar_quotes = True
    # MySQL takes a backslash for an escape, and two clients drop the CR of a CRLF.
    impossible = r"[\x00\\]|\r\n"
    suspects = "\0\r\\"
    types: Mapping[str, str] = {**Dialect.types, "text": "text", "json": "text"}
    begin = "begin"


DIALECT = Common()
