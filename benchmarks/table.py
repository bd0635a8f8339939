"""Results as a Markdown table, with the case that is worst against its fastest peer first."""

from collections.abc import Iterable, Iterator, Sequence

from benchmarks.results import Failure, Outcome, Result

Sizes = dict[int, Result]
"""One case's results, by the number of rows."""


def table(results: Sequence[Result], cpu: bool) -> str:
    """`Donkey` is its time and memory at the case's largest size; `Growth`, from a tenth of it."""
    sizes = sorted({result.rows for result in results})
    cases: dict[str, Sizes] = {}
    for result in results:
        cases.setdefault(result.case, {})[result.rows] = result
    lines = [
        markdown_row(
            ["Case", "Peer", *(f"{short(rows)} rows" for rows in sizes), "Donkey", "Growth"]
        ),
        "|---|---|" + "--:|" * (len(sizes) + 2),
    ]
    for case in sorted(cases.values(), key=_worst_speed):
        lines += map(markdown_row, _case_rows(case, sizes, cpu))
    return "\n".join(lines)


def summary(outcome: Outcome, cpu: bool) -> str:
    """One race, in a line."""
    race = f"{outcome.case}, {short(outcome.rows)} rows"
    if isinstance(outcome, Failure):
        return f"{race}: FAILED: {outcome.reason}"
    speeds = ", ".join(f"{_speed(outcome, peer)} {peer}" for peer in outcome.peers)
    return f"{race}: {speeds}; {_cost(outcome, cpu)}"


def short(rows: int) -> str:
    for unit, size in (("M", 1_000_000), ("K", 1_000)):
        if rows and not rows % size:
            return f"{rows // size}{unit}"
    return str(rows)


def _worst_speed(case: Sizes) -> float:
    largest = case[max(case)]
    return min(map(largest.speed, largest.peers))


def _case_rows(case: Sizes, sizes: Sequence[int], cpu: bool) -> Iterator[list[str]]:
    """A row for each peer, the fastest first. Only the first row says what Donkey itself took."""
    downwards = [case[rows] for rows in sorted(case, reverse=True)]
    peers = (peer for result in downwards for peer in result.fastest_first())
    name, own = downwards[0].case, [_cost(downwards[0], cpu), _growth(case)]
    for peer in dict.fromkeys(peers):
        yield [name, peer, *(_speed(case.get(rows), peer) for rows in sizes), *own]
        name, own = "", ["", ""]


def _speed(result: Result | None, peer: str) -> str:
    """Donkey's speed over the peer's; in brackets, from Python."""
    if result is None or peer not in result.peers:
        return ""
    speed = f"{result.speed(peer):.2f}×"
    if from_python := result.call_speed(peer):
        speed += f" ({from_python:.2f})"
    return speed


def _cost(result: Result, cpu: bool) -> str:
    ours, fastest = result.ours, result.peers[result.fastest_first()[0]]
    busy = f", CPU {ours.cpu:.2f} s against {fastest.cpu:.2f}" if cpu else ""
    return f"{ours}{busy}"


def _growth(case: Sizes) -> str:
    large, small = case[max(case)], case.get(max(case) // 10)
    if not small:
        return ""
    return (
        f"{large.ours.seconds / small.ours.seconds:.1f}×, {large.ours.mb - small.ours.mb:+.0f} MB"
    )


def markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
