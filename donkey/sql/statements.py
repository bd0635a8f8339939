"""Users' statements that run inside a job's transaction."""

import re

from donkey.core.errors import ConfigError
from donkey.sql.dialects import Dialect
from donkey.sql.quoting import code_of, statements

ENDS_A_TRANSACTION = re.compile(
    r"(begin|end|abort)(\s+(work|transaction|immediate|exclusive|deferred))*\s*$"
    r"|(commit|start\s+transaction)\b|rollback\b(?!.*\bto\b)",
    re.IGNORECASE,
)
DDL = re.compile(
    r"(alter|analyze|create|drop|flush|grant|lock|optimize|rename|repair|revoke|truncate|unlock)\b"
    r"(?!\s+temporary\b)|set\s.*\bautocommit\b",
    re.IGNORECASE,
)


def checked_statements(sql: str, key: str, dialect: Dialect) -> list[str]:
    """The statements that a key gives. One that would commit the rows is refused."""
    found = statements(sql, dialect)
    # In a body between `begin` and `end`, those words don't mean the transaction.
    has_body = any(re.search(r"(?i)\S\s+begin\b", code_of(s, dialect)) for s in found)
    for statement in found:
        code = code_of(statement, dialect)
        ends = ENDS_A_TRANSACTION.match(code) and not (has_body and code.lower() == "end")
        if ends or (not dialect.transactional_ddl and DDL.match(code)):
            raise ConfigError(
                f"{key}: {code.split()[0]} would end the transaction"
                + ("" if ends else f" in {dialect.title}"),
                "A failure could then not be undone. Run that statement on its own.",
            )
    return _with_whole_bodies(found, dialect) if has_body else found


def _with_whole_bodies(found: list[str], dialect: Dialect) -> list[str]:
    """Join again what was split inside the `begin … end` of a trigger."""
    whole: list[str] = []
    inside = False
    for statement in found:
        code = code_of(statement, dialect).lower()
        whole.append(f"{whole.pop()}; {statement}" if inside else statement)
        inside = code != "end" if inside else bool(re.search(r"\S\s+begin\b", code))
    return whole
