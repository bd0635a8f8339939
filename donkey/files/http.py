"""Asking a web server for something, without handing its credentials to any other."""

import gzip
import io
import json
import logging
import math
import re
import time
import zlib
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

from donkey.core.errors import ConfigError, DataError, PassingError, needing, printable
from donkey.core.secrets import hide_secrets, is_token, scrub_text, secrets_in
from donkey.core.services import Service

if TYPE_CHECKING:
    import urllib3

PORTS = {"http": 80, "https": 443}
NOT_READY = 202
REDIRECTS = (301, 302, 303, 307, 308)
TRANSIENT = (NOT_READY, 408, 425, 429)
"""Besides every status from 500."""
MOST_REDIRECTS = 10
MOST_WAITS = 5
LONGEST_WAIT_SECONDS = 300
TIMEOUT_SECONDS = 30.0
LEAST_BYTES = 1000
"""A reply that brings fewer in the time of a timeout has stalled."""
LONGEST_EXPLANATION = 200

log = logging.getLogger("donkey")


@dataclass(frozen=True)
class Reply:
    body: io.BufferedIOBase
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    """`HttpClient.get` puts their names in lower case."""
    url: str = ""
    """Where it came from, after any redirects."""


class HttpClient(Service):
    """Makes GET requests. A test's subclass need only replace `send`."""

    def __init__(self) -> None:
        self._pools: dict[tuple[str, str], urllib3.PoolManager] = {}

    @contextmanager
    def get(
        self,
        url: str,
        headers: Mapping[str, str],
        *,
        home: str = "",
        name: str = "",
        timeout: float = TIMEOUT_SECONDS,
        most_bytes: float = math.inf,
    ) -> Iterator[Reply]:
        """A successful reply. Redirects are followed, and a server that asks for it is waited for.

        The headers go only to the origin of `home`, the URL that the user gave. `name` is what
        messages call the reply. Both default to `url`.
        """
        home, name = home or url, name or hide_secrets(url)
        headers = {**_login_header(home), **headers}
        harmless = {key: headers[key] for key in headers.keys() & {"Range"}}
        redirects = waits = 0
        while True:
            sent = headers if _may_get_credentials(url, home, name) else harmless
            with _translate_errors(name, timeout):
                reply = self.send(url, sent, timeout)
            lowered = {key.lower(): value for key, value in reply.headers.items()}
            body = io.BufferedReader(_Body(reply.body, name, timeout, most_bytes))
            with body:
                if "gzip" in lowered.get("content-encoding", "").lower():
                    # urllib3 would take a stream that is cut off for a whole one.
                    plain = gzip.GzipFile(fileobj=body)
                    body = io.BufferedReader(_Body(plain, name, math.inf, most_bytes))
                reply = replace(reply, body=body, headers=lowered, url=url)
                if 200 <= reply.status < 300 and reply.status != NOT_READY:
                    yield reply
                    return
                if reply.status in REDIRECTS and "location" in reply.headers:
                    if (redirects := redirects + 1) > MOST_REDIRECTS:
                        raise DataError(f"{name} is redirected more than {MOST_REDIRECTS} times")
                    url = resolve_link(url, reply.headers["location"], name)
                    continue
                seconds = _seconds_to_wait(reply, waits)
                if seconds is None or seconds > LONGEST_WAIT_SECONDS or waits == MOST_WAITS:
                    raise _refusal(reply, headers, name, seconds)
            log.warning("%s: the server is busy, waiting %g s", name, seconds)
            time.sleep(seconds)
            waits += 1

    def send(self, url: str, headers: Mapping[str, str], timeout: float) -> Reply:
        """One request, whatever its status."""
        import urllib3

        def request() -> "urllib3.BaseHTTPResponse":
            stated = urllib3.HTTPHeaderDict({"User-Agent": "donkey-etl"})
            stated.update(headers)
            options: dict[str, Any] = {"redirect": False, "retries": False, "timeout": timeout}
            return self._pool(url).urlopen(
                "GET", url, headers=stated, preload_content=False, decode_content=False, **options
            )

        try:
            response = request()
        except urllib3.exceptions.ProtocolError:
            # A server may close an idle connection just as it is used again.
            response = request()
        body: Any = response
        return Reply(body, response.status, dict(response.headers.itermerged()))

    def close(self) -> None:
        """Drop the idle connections. It can still be used."""
        self._pools.clear()

    def _pool(self, url: str) -> "urllib3.PoolManager":
        from urllib.request import getproxies, proxy_bypass

        import urllib3

        parts = urlsplit(url)
        key = parts.scheme, parts.netloc.rpartition("@")[2]
        if key not in self._pools:
            if (proxy := getproxies().get(parts.scheme)) and not proxy_bypass(key[1]):
                proxy = proxy if "://" in proxy else f"http://{proxy}"
                login = _login_header(proxy, "Proxy-Authorization")
                self._pools[key] = urllib3.ProxyManager(proxy, proxy_headers=login)
            else:
                self._pools[key] = urllib3.PoolManager()
        return self._pools[key]


def check_header(name: str, value: str, key: str) -> None:
    """The library would refuse it too, but with the value in its message."""
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ConfigError(f"{key}: that is not a valid header name")
    if not (value.isascii() and value.isprintable()):
        raise ConfigError(f"{key} holds a line break, or another character that a header can't")


def origin_of(url: str) -> tuple[str, str, int] | None:
    """The scheme, host and port; or None, if it is no URL of the web."""
    with suppress(ValueError):
        parts = urlsplit(url)
        # urllib3 takes a backslash for the host's end, so it would reach another than this.
        if parts.scheme in PORTS and parts.hostname and "\\" not in parts.netloc:
            return parts.scheme, parts.hostname, parts.port or PORTS[parts.scheme]
    return None


def is_same_site(url: str, home: str) -> bool:
    """Whether the URL has the origin of `home`, or is its ordinary upgrade to https."""
    ours, theirs = origin_of(home), origin_of(url)
    assert ours
    return theirs == ours or (ours[::2] == ("http", 80) and theirs == ("https", ours[1], 443))


def resolve_link(base: str, link: str, name: str) -> str:
    """Where a server's link leads, if Donkey may go there."""
    with suppress(ValueError):
        if target := origin_of(url := urljoin(base, link.strip())):
            if target[0] == "http" and urlsplit(base).scheme == "https":
                raise DataError(f"{name} leads from https to plain http, which is refused")
            return url
    raise DataError(f"{name} leads to something other than an http or https URL, which is refused")


def _may_get_credentials(url: str, home: str, name: str) -> bool:
    if is_same_site(url, home):
        return True
    tokens = {value for key, value in parse_qsl(urlsplit(home).query) if is_token(key, value)}
    for key, value in parse_qsl(urlsplit(url).query):
        if value in tokens:
            raise DataError(
                f"{name} leads to {printable(hide_secrets(url))}, which would get the parameter"
                f" {printable(key)}. It may be a token, so that is refused",
                "If you trust that server, give its URL.",
            )
    return False


def _login_header(url: str, header: str = "Authorization") -> dict[str, str]:
    parts = urlsplit(url)
    if parts.username is None:
        return {}
    login = unquote(f"{parts.username}:{parts.password or ''}")
    return {header: f"Basic {b64encode(login.encode()).decode()}"}


def _seconds_to_wait(reply: Reply, waits: int) -> float | None:
    from email.utils import parsedate_to_datetime

    if reply.status not in (403, 429, 503):  # Some servers say 403 for a rate limit.
        return None
    asked = reply.headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(asked))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(asked).timestamp() - time.time())
    # Running the whole job again would only meet the same limit.
    return 2.0**waits / 2 if reply.status == 429 else None


def _refusal(reply: Reply, sent: Mapping[str, str], name: str, wait: float | None) -> Exception:
    from http.client import responses

    message = f"{name}: the server answered {reply.status} {responses.get(reply.status, '')}"
    secrets = secrets_in("", reply.url).union(
        *(secrets_in(f".http.header.{header}", value) for header, value in sent.items())
    )
    lines = [message.strip(), printable(scrub_text(_explanation(reply), secrets))]
    lines[1] = lines[1] and f"It says: {lines[1][:LONGEST_EXPLANATION]}"
    if wait is not None and wait > LONGEST_WAIT_SECONDS:
        lines.append(f"It asks to wait {wait:,.0f} s, and the limit is {LONGEST_WAIT_SECONDS}.")
    if wait is not None or reply.status in TRANSIENT or reply.status >= 500:
        return PassingError(*lines)
    return ConfigError(*lines) if reply.status in (401, 403) else DataError(*lines)


def _explanation(reply: Reply) -> str:
    """The message in an error's JSON. Any other body may echo the request in any spelling."""
    with suppress(ValueError, RecursionError, PassingError, DataError):
        said = json.loads(reply.body.read(1 << 16))
        while isinstance(said, dict):
            said = next(filter(None, map(said.get, ("message", "detail", "error", "title"))), None)
        return said if isinstance(said, str) else ""
    return ""


@contextmanager
def _translate_errors(name: str, timeout: float) -> Iterator[None]:
    """No cause is kept, since urllib3's errors may quote the whole URL."""
    with needing("http"):
        from urllib3 import exceptions
    try:
        yield
    except exceptions.ProxyError:
        raise PassingError(f"{name}: the proxy can't be reached, or refuses") from None
    except exceptions.NewConnectionError as error:
        reason = error.__cause__.strerror if isinstance(error.__cause__, OSError) else ""
        raise PassingError(f"{name} can't be reached: {reason or 'no connection'}") from None
    except exceptions.TimeoutError:
        raise PassingError(f"{name}: timed out, with no answer for {timeout:g} s") from None
    except exceptions.SSLError as error:
        if "CERTIFICATE_VERIFY_FAILED" not in str(error):
            raise PassingError(f"{name}: TLS failed: {error}") from None
        hint = "To trust a private authority, name its file in the variable SSL_CERT_FILE."
        raise ConfigError(f"{name}: its certificate is not trusted: {error}", hint) from None
    except (exceptions.ProtocolError, EOFError):
        raise PassingError(f"{name}: the connection ended before the whole reply came") from None
    except (exceptions.HTTPError, gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"{name} can't be read: {type(error).__name__}") from None


class _Body(io.RawIOBase):
    """A reply's body, whose faults name it. It may neither trickle nor go on for ever."""

    def __init__(
        self, body: io.BufferedIOBase, name: str, timeout: float, most_bytes: float
    ) -> None:
        self._body, self._name, self._timeout, self._most_bytes = body, name, timeout, most_bytes
        self._size = 0
        self._waited = 0.0
        """Since the last `LEAST_BYTES` were full. Time that the reader takes does not count."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        while filled < len(buffer) and (data := self._receive(len(buffer) - filled)):
            buffer[filled : filled + len(data)] = data
            filled += len(data)
        return filled

    def _receive(self, most: int) -> bytes:
        if self._waited > self._timeout:
            raise PassingError(f"{self._name}: timed out, with under 1 kB in {self._timeout:g} s")
        start = time.monotonic()
        with _translate_errors(self._name, self._timeout):
            data = self._body.read1(most)
        is_moving = self._size % LEAST_BYTES + len(data) >= LEAST_BYTES
        self._waited = 0 if is_moving or not data else self._waited + time.monotonic() - start
        self._size += len(data)
        if self._size > self._most_bytes:
            raise DataError(
                f"{self._name} is past the limit of {self._most_bytes / 2**20:,.0f} MB",
                "Ask for smaller pages or, if it is one file, give it as a filename.",
            )
        return data

    def close(self) -> None:
        self._body.close()
        super().close()
