"""The time zones and the marks that a Spelling may state."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache

from donkey.core.errors import ConfigError, did_you_mean, shown
from donkey.core.schema import Spelling

OFFSET = re.compile(r"(?:UTC|GMT)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?")


@cache
def zone_of(name: str, key: str = "timezone") -> tzinfo:
    """A zone such as `Europe/Paris`, in any letter case, or an offset such as `+05:30`."""
    if name.upper() in ("UTC", "Z", "GMT"):
        return UTC
    if found := OFFSET.fullmatch(name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset)
    from zoneinfo import ZoneInfo, available_timezones

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        known = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() in known:
        return ZoneInfo(known[name.lower()])
    raise ConfigError(
        f"{key}: {shown(name)} is not a time zone",
        did_you_mean(name, known.values()) or "Give one such as Europe/Paris, or +05:30.",
    )


def check_marks(spelling: Spelling) -> None:
    prefix, point, gap = spelling.prefix, spelling.decimal, spelling.thousands
    if point not in (".", ","):
        raise ConfigError(f"{prefix}.decimal: {shown(point)} is not a point or a comma")
    if gap is not None and gap not in tuple(".,'’_ \u00a0\u202f\u2009"):
        raise ConfigError(
            f"{prefix}.thousands: {shown(gap)} is not a mark between groups of digits",
            "Give one of , . ' _ or, for a space, \\u0020",
        )
    if gap == point:
        raise ConfigError(
            f"{prefix}.thousands: {shown(gap)} is also the decimal mark",
            f"Set {prefix}.decimal={',' if point == '.' else '.'}",
        )
