"""After the last row: prepare everything, then commit each in its turn."""

from contextlib import suppress

from donkey.core.errors import CommitError, DonkeyError, describe
from donkey.core.run import Claim, Run, Turn
from donkey.files.durable import withdraw
from donkey.jobs.signals import interrupts_deferred


def commit_all(run: Run) -> None:
    # Writers prepare first, since they may still add to a transaction or a cache.
    for _, _, staged in sorted(run.enlisted, key=lambda entry: entry[0] is not Turn.FILE):
        staged.prepare()
    if run.dry_run:
        return
    committed = run.report.targets
    with interrupts_deferred():
        if run.claim:
            withdraw(run.claim.marker)
        for _, name, staged in sorted(run.enlisted, key=lambda entry: entry[0]):
            try:
                staged.commit()
            except Exception as error:
                if not committed:
                    _clear_of_doubt(run.claim, error)
                    raise
                lines = error.args if isinstance(error, DonkeyError) else [describe(error)]
                done = f"Already committed: {', '.join(committed)}. The rest was not."
                raise CommitError(*lines, done) from error
            if name not in committed:
                committed.append(name)


def _clear_of_doubt(claim: Claim | None, error: Exception) -> None:
    """A first commit that was plainly refused, as by a full disk, leaves the file waiting."""
    refused = isinstance(error, DonkeyError) and not isinstance(error, CommitError)
    if claim and refused and not claim.in_doubt:
        with suppress(OSError):
            claim.marker.touch()
