"""A paged API on loopback into SQLite, against dlt's REST source."""

import json
import shutil

import polars as pl

from benchmarks.cases.formats import typed
from benchmarks.race import Peer, Race, Track, case
from tests.support.http import Request, serving
from tests.support.servers import SqliteDatabase

PAGES = 1_000
MOST_ROWS_ON_A_PAGE = 100


@case("api/pages-sqlite", most_rows=1_000_000)
def pages_sqlite(track: Track) -> Race:
    """1,000 pages of up to 100 rows. They are rendered ahead, so the server costs little."""
    rows = typed(min(track.rows, PAGES * MOST_ROWS_ON_A_PAGE)).collect()
    rows = rows.rename(str.lower).with_columns(pl.col("salary").cast(pl.Float64))
    slices = list(rows.iter_slices(max(1, len(rows) // PAGES)))
    links = [*(f"/staff?page={number}" for number in range(1, len(slices))), None]
    pages = [
        f'{{"data": {some.write_json()}, "next": {json.dumps(link)}}}'.encode()
        for some, link in zip(slices, links, strict=True)
    ]

    def answer(request: Request) -> bytes:
        return pages[int(request.params.get("page", 0))]

    url = track.cleanup.enter_context(serving(answer)).url
    ours, theirs = (SqliteDatabase(track.folder / f"{name}.db") for name in ("ours", "theirs"))

    def same() -> bool:
        query = f"select {', '.join(rows.columns)} from staff order by id"
        found = ours.query(query)
        return len(found) == len(rows) and found == theirs.query(query)

    def forget() -> None:
        theirs.path.unlink(missing_ok=True)
        shutil.rmtree(track.folder / "dlt", ignore_errors=True)

    peer = Peer("dlt", same, call=["benchmarks.peers.dlt_rest:run", url, theirs.url], reset=forget)
    keys = {
        "input.url": f"{url}/staff",
        "input.http.next": "next",
        "output.db.url": ours.url,
        "output.table": "staff",
    }
    return Race([peer], keys, reset=lambda: ours.path.unlink(missing_ok=True))
