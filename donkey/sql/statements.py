"""Users' statements that run inside a job's transaction."""

import re

from donkey.core.errors import ConfigError
from donkey.sql.dialects import Dialect
from donkey.sql.quoting import code_of, statements

ENDS_A_TRANSACTION = re.compile(
    r"(begin|end|abort)(\s+(work|transaction|tran|immediate|exclusive|deferred|and|no|chain))*\s*$"
    r"|(commit|(start|prepare)\s+transaction)\b|rollback\b(?!.*\bto\b)",
    re.IGNORECASE | re.DOTALL,
)
EXECUTABLE_COMMENT = re.compile(r"/\*M?!\d*(.*?)\*/", re.DOTALL)


def checked_statements(sql: str, key: str, dialect: Dialect) -> list[str]:
    """The statements that a key gives. One that would commit the rows is refused."""
    found = statements(sql, dialect)
    # In a body between `begin` and `end`, those words don't mean the transaction.
    has_body = any(re.search(r"(?i)\S\s+begin\b", code_of(s, dialect)) for s in found)
    for statement in found:
        # The server's version decides whether it runs such a comment.
        for comment in (r" \1 ", " "):
            code = EXECUTABLE_COMMENT.sub(comment, code_of(statement, dialect)).strip()
            if not (has_body and code.lower() == "end"):
                _refuse_commit(code, key, dialect)
    return _with_whole_bodies(found, dialect) if has_body else found


def _refuse_commit(code: str, key: str, dialect: Dialect) -> None:
    ends, implicit = ENDS_A_TRANSACTION.match(code), dialect.implicit_commit
    if ends or (implicit and re.match(rf"(?is)(?:{implicit})\b", code)):
        raise ConfigError(
            f"{key}: {code.split()[0]} would end the transaction"
            + ("" if ends else f" in {dialect.title}"),
            "A failure could then not be undone. Run that statement on its own.",
        )


def _with_whole_bodies(found: list[str], dialect: Dialect) -> list[str]:
    """Join again what was split inside the `begin … end` of a trigger."""
    whole: list[str] = []
    inside = False
    for statement in found:
        code = code_of(statement, dialect).lower()
        whole.append(f"{whole.pop()}; {statement}" if inside else statement)
        inside = code != "end" if inside else bool(re.search(r"\S\s+begin\b", code))
    return whole
