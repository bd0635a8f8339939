"""Keeping passwords and tokens out of messages, logs, reports and tracebacks."""

import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, quote, quote_plus, unquote

from donkey.core.errors import walk_causes

MASK = "***"
PASSWORD_IN_URL = re.compile(
    r"(?P<before>://[^:/@\s]*:)(?P<password>\S+)(?=@)"
    r"|(?P<key>\b(?:password|passwd|pwd)(?:=|%3D))(?P<parameter>[^&;\s]+)",
    re.IGNORECASE,
)
SECRET_KEY = re.compile(r"(password|passwd|passphrase|secret|token)$", re.IGNORECASE)
SECRET_NAME = re.compile(
    r"(key|token|secret|password|auth|authorization|cookie|sig|signature|credential"
    r"|connection_string)$",
    re.IGNORECASE,
)
NAMED_VALUE = re.compile(r"\.(?P<group>http\.header|http\.param|storage)\.(?P<name>.+)")
WEB_URL = re.compile(
    r"\bhttps?://(?:(?P<login>[^/?#\s]*)@)?[^?#\s]*(?:\?(?P<query>[^#\s]*))?", re.IGNORECASE
)
SHORTEST_TOKEN = 4
SHORTEST_ECHO = 12
LIKE_A_TOKEN = re.compile(r"(?!application/)[\w.~+/=-]{16,}")
LONG_SEGMENT = re.compile(r"(?<=[^/]/)[\w:=~-]{20,}(?=/|$)")
"""Of a URL's path. With a dot it would be a file's name."""


def hide_secrets(url: str) -> str:
    """A URL as messages show it: without its login, query and fragment, or a token in its path.

    >>> hide_secrets("https://me:hunter2@example.org/orders?token=abc#top")
    'https://example.org/orders'
    >>> hide_secrets("https://example.org/bot12:AAHdqTcvCH1vGWJxfS/monthly-orders-by-region-2024")
    'https://example.org/***/monthly-orders-by-region-2024'
    """
    url = re.split("[?#]", re.sub("(?<=://)[^/?#]*@", "", url, count=1))[0]
    return LONG_SEGMENT.sub(lambda found: MASK if _is_random(found[0]) else found[0], url)


def _is_random(text: str) -> bool:
    """Whether letters and digits are mixed in it, or run on for longer than a word."""
    changes = re.findall(r"[a-z](?=\d)|\d(?=[a-z])", text.lower())
    return len(changes) > 2 or bool(re.search(r"[a-z\d]{30}", text.lower()))


def secrets_in(key: str, value: str) -> set[str]:
    """The passwords and tokens that one key holds, in each spelling that a library might print."""
    found = {match["password"] or match["parameter"] for match in PASSWORD_IN_URL.finditer(value)}
    if value and SECRET_KEY.search(key):
        found.add(value)
    if url := WEB_URL.match(value):
        if url["login"] and not url["login"].partition(":")[2]:  # A token in the user's place.
            found.add(url["login"].removesuffix(":"))
        found.update(text for name, text in parse_qsl(url["query"] or "") if is_token(name, text))
        found.update(filter(_is_random, LONG_SEGMENT.findall(url[0].partition("?")[0])))
    named = NAMED_VALUE.search(key)
    if named and is_token(named["name"], value, by_name_only=named["group"] == "storage"):
        # As in "Bearer TOKEN" and "session=TOKEN; theme=dark".
        words = re.split(r"[\s;=]+", value)[1:] if SECRET_NAME.search(named["name"]) else []
        found.update(word for word in (value, *words) if len(word) >= SHORTEST_TOKEN)
    spellings = ((word, unquote(word), quote(word, safe=""), quote_plus(word)) for word in found)
    return {spelt for each in spellings for spelt in each}


def is_token(name: str, value: str, *, by_name_only: bool = False) -> bool:
    """Whether a header or a parameter may be a credential. Masking `limit=100` would mislead."""
    if SECRET_NAME.search(name):
        return len(value) >= SHORTEST_TOKEN
    return not by_name_only and bool(LIKE_A_TOKEN.fullmatch(value))


def scrub_text(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` without these secrets, nor the password or token of any URL in it.

    >>> scrub_text("postgresql://shop:hunter2@db/shop refused hunter2", {"hunter2"})
    'postgresql://shop:***@db/shop refused ***'
    """
    in_urls = (secret for url in WEB_URL.finditer(text) for secret in secrets_in("", url[0]))
    for secret in sorted({*secrets, *in_urls}, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
    return PASSWORD_IN_URL.sub(lambda match: (match["before"] or match["key"]) + MASK, text)


def hide_echoed(row: str, secrets: Iterable[str]) -> str:
    """A row without a token that a server put in it. A short secret may be its data by chance."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_ECHO:
            row = row.replace(secret, MASK)
    return row


def scrub_error(error: BaseException, secrets: Iterable[str]) -> None:
    """Mask the secrets in an error, and unlink any cause that would show one in a traceback."""
    secrets = set(secrets)
    error.args = tuple(scrub_text(a, secrets) if isinstance(a, str) else a for a in error.args)
    causes = map(str, walk_causes(error.__cause__ or error.__context__))
    if any(scrub_text(text, secrets) != text for text in causes):
        error.__cause__ = error.__context__ = None
