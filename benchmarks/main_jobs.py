"""The jobs that run by default, and that open the page. Their sizes keep it under ten minutes."""

from typing import NamedTuple


class MainJob(NamedTuple):
    case: str
    rows: int
    title: str


MAIN_JOBS = [
    MainJob("templates/tokens", 10_000_000, "Turn a CSV file into SQL with a template"),
    MainJob("templates/script", 5_000_000, "Generate an insert script"),
    MainJob("databases/new-sqlite-file", 2_000_000, "Make a SQLite file from CSV"),
    MainJob("databases/load-postgresql", 2_000_000, "Load CSV into PostgreSQL"),
    MainJob("databases/load-mariadb", 2_000_000, "Load CSV into MariaDB"),
    MainJob("databases/upsert-postgresql", 1_000_000, "Upsert into PostgreSQL"),
    MainJob("databases/export-postgresql", 2_000_000, "Export from PostgreSQL to CSV"),
    MainJob("databases/export-mariadb", 1_000_000, "Export from MariaDB to CSV"),
    MainJob("migrate/mariadb-to-postgresql", 1_000_000, "Move a MariaDB database to PostgreSQL"),
    MainJob("api/pages-sqlite", 100_000, "Pull a paged API into SQLite"),
    MainJob("formats/jsonl-in", 2_000_000, "Convert JSON Lines to CSV"),
    MainJob("garglers/filter-cut", 5_000_000, "Filter rows and pick columns"),
    MainJob("query/group", 5_000_000, "Group and sum with SQL"),
    MainJob("keyed/compare", 2_000_000, "Compare two exports"),
    MainJob("seed/mask", 1_000_000, "Mask names and emails"),
    MainJob("copy/fixtures", 500, "Load ten fixture files in each of 50 tests"),
]
