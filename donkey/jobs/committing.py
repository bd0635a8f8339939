"""After the last row: prepare everything, then commit each in its turn."""

from donkey.core.errors import CommitError, DonkeyError, describe
from donkey.core.run import Run, Turn
from donkey.files.durable import withdraw
from donkey.jobs.signals import interrupts_deferred


def commit_all(run: Run) -> None:
    # Writers prepare first, since they may still add to a transaction or a cache.
    for _, _, staged in sorted(run.enlisted, key=lambda entry: entry[0] is not Turn.FILE):
        staged.prepare()
    if run.dry_run:
        return
    if run.claim:
        withdraw(run.claim.marker)
    committed = run.report.targets
    with interrupts_deferred():
        for _, name, staged in sorted(run.enlisted, key=lambda entry: entry[0]):
            try:
                staged.commit()
            except Exception as error:
                if not committed:
                    raise
                lines = error.args if isinstance(error, DonkeyError) else [describe(error)]
                done = f"Already committed: {', '.join(committed)}. The rest was not."
                raise CommitError(*lines, done) from error
            if name not in committed:
                committed.append(name)
