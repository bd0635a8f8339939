"""A hand-written sweep of a folder, with DuckDB in one process."""

from pathlib import Path

import duckdb

QUERY = """copy (
    select 'insert into T values (' || ID || ', ''' || replace(NAME, '''', '''''') || ''');'
    from read_csv('{source}', auto_detect = false, header = true, columns = {columns})
) to '{target}' (format csv, header false, quote '')"""


def sweep(inbox: str, outbox: str) -> None:
    completed = Path(inbox, "completed")
    for folder in (completed, Path(outbox)):
        folder.mkdir()
    for source in sorted(Path(inbox).glob("*.csv")):
        with source.open() as file:
            columns = dict.fromkeys(file.readline().strip().split(","), "varchar")
        target = Path(outbox, f"{source.stem}.sql")
        duckdb.execute(QUERY.format(source=source, columns=columns, target=target))
        source.rename(completed / source.name)
