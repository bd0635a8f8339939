"""Standard SQL, in which a backslash is an ordinary character."""

from collections.abc import Mapping

from donkey.sql.dialects.base import Dialect


class Ansi(Dialect):
    typed_literals: Mapping[str, str] = {
        "date": "date ",
        "time": "time ",
        "datetime": "timestamp ",
        "timestamp": "timestamp ",
    }


DIALECT = Ansi()
