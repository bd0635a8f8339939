"""Keeping passwords out of messages, logs, reports and tracebacks."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

MASK = "***"
PASSWORD_IN_URL = re.compile(
    r"(?P<before>://[^:/@\s]*:)(?P<password>\S+)(?=@)"
    r"|(?P<key>\b(?:password|passwd|pwd)(?:=|%3D))(?P<parameter>[^&;\s]+)",
    re.IGNORECASE,
)
SECRET_KEY = re.compile(r"(password|passwd|secret|token)$", re.IGNORECASE)


def secrets_in(key: str, value: str) -> set[str]:
    """The passwords that one key holds, in each spelling that a library might print."""
    found = {match["password"] or match["parameter"] for match in PASSWORD_IN_URL.finditer(value)}
    if value and SECRET_KEY.search(key):
        found.add(value)
    return {spelt for word in found for spelt in (word, unquote(word), quote(word, safe=""))}


def scrubbed(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` without these secrets, nor the password of any URL in it.

    >>> scrubbed("postgresql://shop:hunter2@db/shop refused hunter2", {"hunter2"})
    'postgresql://shop:***@db/shop refused ***'
    """
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
    return PASSWORD_IN_URL.sub(lambda match: (match["before"] or match["key"]) + MASK, text)


def scrub(error: BaseException, secrets: Iterable[str]) -> None:
    """Mask the secrets in an error, and unlink any cause that would show one in a traceback."""
    secrets = set(secrets)
    error.args = tuple(scrubbed(a, secrets) if isinstance(a, str) else a for a in error.args)
    cause = error.__cause__ or error.__context__
    while cause:
        if scrubbed(str(cause), secrets) != str(cause):
            error.__cause__ = error.__context__ = None
        cause = cause.__cause__ or cause.__context__
