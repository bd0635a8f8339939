"""What a database's error is due to, which decides whether rows are set aside or a job retried."""

from enum import Enum, auto

from donkey.core.errors import ConfigError, DataError, DonkeyError, PassingError


class Blame(Enum):
    ROWS = auto()
    JOB = auto()
    """A wrong password, name or statement."""
    MOMENT = auto()
    """A lock, or a server that takes no connections now."""
    CONNECTION = auto()
    """It is lost, so what became of the last statement is unknown."""
    OTHER = auto()


ERRORS = {
    Blame.ROWS: DataError,
    Blame.JOB: ConfigError,
    Blame.MOMENT: PassingError,
    Blame.CONNECTION: PassingError,
    Blame.OTHER: DonkeyError,
}
# By the start of the SQLSTATE: first the standard's classes, then each server's own.
STATES = {
    ("08", "40003", "57P", "25P03"): Blame.CONNECTION,
    # P0001 and 45 are a trigger's complaint; 54000, a value too big to index.
    ("21", "22", "23", "44", "45", "P0001", "54000"): Blame.ROWS,
    ("40", "55P03", "53300"): Blame.MOMENT,
    ("0A", "25", "28", "3D", "3F", "42"): Blame.JOB,
}


def blame_of(sqlstate: str) -> Blame | None:
    return next((blame for starts, blame in STATES.items() if sqlstate.startswith(starts)), None)
