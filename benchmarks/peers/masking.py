"""A Transformer with real work to do for each row."""

import hmac
import unicodedata
from collections.abc import Mapping
from datetime import date


class Mask:
    """Replaces what identifies a person."""

    def transform(self, row: Mapping[str, str]) -> Mapping[str, str]:
        plain = unicodedata.normalize("NFKD", row["NAME"]).encode("ascii", "ignore")
        return {
            **row,
            "NAME": hmac.digest(b"key", plain.lower(), "sha256").hex()[:12],
            "EMAIL": hmac.digest(b"key", row["EMAIL"].encode(), "sha256").hex()[:12],
            "HIRED": date.fromisoformat(row["HIRED"]).strftime("%Y-%m"),
        }
