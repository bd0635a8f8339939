"""query and check, from CSV to CSV."""

from benchmarks.data import employees_csv
from benchmarks.race import DONKEY, Peer, Race, Track, case, duckdb_peer, same_bytes

PAY = "cast(SALARY as decimal(12,2))"
MEMORY = "250MB"


@case("query/group")
def group(track: Track) -> Race:
    sql = """select CITY, year({hired}) as YEAR, count(*) as STAFF, sum({pay}) as TOTAL
        from {rows} group by all order by CITY, YEAR"""
    return _against_duckdb(track, " ".join(sql.split()))


@case("query/sort")
def sort(track: Track) -> Race:
    return _against_duckdb(track, "select * from {rows} order by {pay} desc, {id}")


@case("query/check")
def check(track: Track) -> Race:
    source = employees_csv(track.rows)
    ours, copy = track.folder / "ours.csv", track.folder / "copy.csv"
    keys = {
        "garglers": "check",
        "check.unique": "ID",
        "check.rule.paid": "SALARY > 0",
        "check.rule.email": "EMAIL like '%@%'",
        "check.rule.hired": "HIRED >= '1980-01-01'",
    }
    files = ["--set", f"input.filename={source}", "--set", f"output.filename={copy}"]
    peer = Peer("A plain copy", same_bytes(ours, copy), [*DONKEY, "run", "-q", *files])
    return Race([peer], {"input.filename": source, **keys, "output.filename": ours})


def _against_duckdb(track: Track, sql: str) -> Race:
    source = employees_csv(track.rows)
    ours, theirs = track.folder / "ours.csv", track.folder / "duckdb.csv"
    file = f"read_csv('{source}', all_varchar = true, header = true)"
    typed = sql.format(rows=file, pay=PAY, hired="HIRED::date", id="ID::bigint")
    limited = f"set memory_limit = '{MEMORY}'; copy ({typed}) to '{theirs}'"
    keys = {
        "garglers": "query",
        "query.sql": sql.format(rows="rows", pay="SALARY", hired="HIRED", id="ID"),
        "query.memory": MEMORY,
    }
    peer = duckdb_peer(limited, same_bytes(ours, theirs))
    return Race([peer], {"input.filename": source, **keys, "output.filename": ours})
