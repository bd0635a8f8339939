"""The opening of the benchmarks page: a chart and a table of the main jobs, from a record."""

import math
import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from benchmarks.results import Result
from benchmarks.table import markdown_row, short

Titled = Sequence[tuple[str, Result]]

START, END = "<!-- Written by python -m benchmarks --page -->", "<!-- End of what it writes -->"
CAPTION = "Donkey's speed over each tool's, on the same job"
FASTER, SLOWER, INK, FAINT = "#2a7ab0", "#d1702c", "#24292f", "#d8dde3"
WIDTH, LINE, TOP, PEERS_END, BARS_START, BARS_END = 860, 20, 62, 470, 520, 815


def write_page(page: Path, jobs: Titled) -> None:
    """Replace what lies between the page's two marks, and the chart beside it."""
    chart = page.with_suffix(".svg")
    machines = sorted({result.machine for _, result in jobs})
    opening = "\n\n".join([START, f"![{CAPTION}]({chart.name})", _table(jobs), *machines, END])
    before, _, after = re.split(f"(?s)({START}.*{END})", page.read_text())
    page.write_text(before + opening + after)
    chart.write_text("\n".join(_draw_chart(jobs)) + "\n")


def _table(jobs: Titled) -> str:
    header = ["Job", "Rows", "Donkey", "Against", "It takes", "Speed", "From Python"]
    lines = [markdown_row(header), "|---|--:|--:|---|--:|--:|--:|"]
    for title, result in jobs:
        job = [title, short(result.rows), str(result.ours)]
        for peer in result.fastest_first():
            speeds = map(_times, (result.speed(peer), result.call_speed(peer)))
            lines.append(markdown_row([*job, peer, str(result.peers[peer]), *speeds]))
            job = ["", "", ""]
    return "\n".join(lines)


def _times(speed: float | None) -> str:
    return f"{speed:.{1 if speed >= 10 else 2}f}×" if speed else ""


def _draw_chart(jobs: Titled) -> Iterator[str]:
    """A bar for each peer, from 1× on a logarithmic scale, so that wins and losses weigh alike."""
    powers = [math.log2(result.speed(peer)) for _, result in jobs for peer in result.peers]
    lowest, highest = math.floor(min(-1, *powers)), math.ceil(max(1, *powers))
    height = TOP + len(powers) * LINE + len(jobs) * LINE // 2

    def x_of(speed: float) -> int:
        share = (math.log2(speed) - lowest) / (highest - lowest)
        return round(BARS_START + share * (BARS_END - BARS_START))

    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}"'
        f' font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">'
    )
    yield _box(0, 0, WIDTH, height, "white")
    yield f'<g font-weight="bold">{_text(12, 24, CAPTION)}</g>'
    yield _text(x_of(1) - 8, 24, "slower", "end", SLOWER)
    yield _text(x_of(1) + 8, 24, "faster", "start", FASTER)
    for power in range(lowest, highest + 1, 1 + (highest - lowest) // 10):
        label = f"{2**power}×" if power >= 0 else f"1/{2**-power}"
        yield _text(x_of(2**power), TOP - 14, label, "middle")
    y = TOP
    for title, result in jobs:
        yield _box(12, y - LINE // 4, WIDTH - 24, 1, FAINT)
        yield _text(12, y + 14, f"{title}, {short(result.rows)} rows")
        for peer in result.fastest_first():
            speed = result.speed(peer)
            left, right = sorted((x_of(1), x_of(speed)))
            colour, x, anchor = (
                (FASTER, right + 5, "start") if speed >= 1 else (SLOWER, left - 5, "end")
            )
            yield _text(PEERS_END, y + 14, peer, "end")
            yield _box(left, y + 3, right - left, LINE - 6, colour)
            yield _text(x, y + 14, _times(speed), anchor)
            y += LINE
        y += LINE // 2
    yield _box(x_of(1), TOP - 8, 1, height - TOP, INK)
    yield "</svg>"


def _box(x: int, y: int, width: int, height: int, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>'


def _text(x: int, y: int, text: str, anchor: str = "start", colour: str = INK) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'
