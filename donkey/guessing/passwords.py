"""Keeping passwords out of a job file that Donkey writes: each becomes a `${NAME}`."""

import re
from collections.abc import Mapping

from donkey.core.paths import is_remote
from donkey.core.schema import snake_case
from donkey.core.secrets import secrets_in

PASSWORD_VARIABLE = "DB_PASSWORD"
QUERY = re.compile(r"(.*?/[^/@?]*|.*@[^/@?]*)\?(\w+=.*)", re.DOTALL)
LOGIN = re.compile(r"([\w+]+://[^:/]*):(.*)(@[^@]*)", re.DOTALL)
PASSWORD_OPTION = re.compile(r"(?:password|passwd|pwd)=(.*)", re.IGNORECASE | re.DOTALL)
VARIABLE = re.compile(r"\$\{\w+\}")


def split_off_passwords(values: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The keys that hold no password, and a `${NAME}` for each key that would hold one.

    >>> split_off_passwords({"output.db.url": "mysql://me:p@ss/1@db/shop"})
    ({'output.db.url': 'mysql://me@db/shop'}, {'output.db.password': '${DB_PASSWORD}'})
    """
    plain, secret = {}, {}
    for key, value in values.items():
        if key.endswith(".db.url"):
            plain[key], password = _split_url(value)
            key, value = key.removesuffix("url") + "password", password
        elif not key.endswith(".db.password"):
            plain[key], value = value, ""
        if value:
            owner = "" if key.startswith("output.") else f"{snake_case(key.partition('.db.')[0])}_"
            variable = f"${{{owner.upper()}{PASSWORD_VARIABLE}}}"
            secret[key] = value if VARIABLE.fullmatch(value) else variable
    return plain, secret


def secret_variables(values: Mapping[str, str]) -> dict[str, str]:
    """A `${NAME}` for each key of a remote file, an API or a mask that holds a credential.

    >>> secret_variables({"input.filename": "s3://b/a.csv", "input.storage.secret": "hunter2"})
    {'input.storage.secret': '${INPUT_STORAGE_SECRET}'}
    """
    return {
        key: "${" + re.sub(r"\W", "_", key).upper() + "}"
        for key, value in values.items()
        if (".storage." in key or ".http." in key or key.endswith(".secret") or is_remote(value))
        and any("${" not in secret and "%24%7B" not in secret for secret in secrets_in(key, value))
    }


def password_warning(variable: str) -> str:
    return f"The job file holds no password: set {variable[2:-1]} before you run it."


def _split_url(url: str) -> tuple[str, str]:
    """The URL less its password, which may hold any character unescaped, and that password."""
    if url.lower().startswith("sqlite"):
        return url, ""
    scheme, slashes, rest = url.partition("://")
    query = QUERY.fullmatch(rest)
    url, options = (scheme + slashes + query[1], query[2].split("&")) if query else (url, [])
    password = ""
    if login := LOGIN.fullmatch(url):
        url, password = login[1] + login[3], login[2]
    found = {option: PASSWORD_OPTION.fullmatch(option) for option in options}
    password = next((match[1] for match in found.values() if match), password)
    others = "&".join(option for option, match in found.items() if not match)
    return f"{url}?{others}" if others else url, password
