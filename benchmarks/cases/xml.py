"""XML to CSV, against a loop over `lxml.iterparse`."""

from pathlib import Path

import polars as pl

from benchmarks import data
from benchmarks.peers.lxml_loop import EMPLOYEE
from benchmarks.race import Peer, Race, Track, case

NESTED = (
    '<employee id="{ID}" hired="{HIRED}">\n  <name>{NAME}</name>\n'
    "  <contact><email>{EMAIL}</email><city>{CITY}</city></contact>\n"
    '  <pay currency="EUR">{SALARY}</pay>\n'
    "  <skill>s{DEPARTMENT}</skill><skill>R&amp;D</skill>\n</employee>"
)


@case("xml/flat")
def flat(track: Track) -> Race:
    return _flat(track, "flat", "")


@case("xml/instructed")
def instructed(track: Track) -> Race:
    """A processing instruction in every record."""
    return _flat(track, "instructed", "<?checked?>")


@case("xml/nested")
def nested(track: Track) -> Race:
    def as_the_peer(ours: pl.LazyFrame) -> pl.LazyFrame:
        contact = pl.Struct({"email": pl.String, "city": pl.String})
        return ours.select(
            "id",
            "hired",
            "name",
            pl.col("contact").str.json_decode(contact).struct.unnest(),
            "pay",
            currency="pay_currency",
            skills=pl.col("skill").str.json_decode(pl.List(pl.String)).list.join("|"),
        )

    return _race(track, _document(track, "nested", pl.format(NESTED)), "nested", as_the_peer)


def _flat(track: Track, name: str, extra: str) -> Race:
    children = [pl.format(f"  <{tag}>{{}}</{tag}>\n", tag) for tag in EMPLOYEE]
    start, end = pl.lit(f"<employee>{extra}\n"), pl.lit("</employee>")
    record = pl.concat_str(start, *children, end, ignore_nulls=True)
    return _race(track, _document(track, name, record), "flat", lambda ours: ours)


def _document(track: Track, name: str, record: pl.Expr) -> Path:
    def write(path: Path) -> None:
        with path.open("wb", buffering=0) as file:
            file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n<staff>\n')
            for frame in data.employees(track.rows):
                frame.select(record).write_csv(file, include_header=False, quote_style="never")
            file.write(b"</staff>\n")

    return data.made(f"employees-{name}-{track.rows}.xml", write)


def _race(track: Track, source: Path, loop: str, as_the_peer) -> Race:
    ours, theirs = track.folder / "donkey.csv", track.folder / "lxml.csv"

    def same() -> bool:
        mine, other = (pl.scan_csv(path, infer_schema=False) for path in (ours, theirs))
        hashes = [
            f.select(pl.struct(pl.all()).hash()).collect() for f in (as_the_peer(mine), other)
        ]
        return hashes[0].equals(hashes[1])

    peer = Peer("lxml loop", same, call=[f"benchmarks.peers.lxml_loop:{loop}", source, theirs])
    return Race([peer], {"input.filename": source, "output.filename": ours})
