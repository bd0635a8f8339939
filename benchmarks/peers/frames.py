"""Between files, DataFrames and tables in a running program, with Donkey and without it."""

import zipfile

import polars as pl
import sqlalchemy as sa


def read_with_donkey(source: str, target: str) -> None:
    import donkey

    donkey.read(source).write_ipc(target)


def read_with_polars(source: str, target: str) -> None:
    pl.read_csv(source, try_parse_dates=True).write_ipc(target)


def load_with_donkey(source: str, url: str) -> None:
    import donkey

    donkey.copy(pl.read_csv(source), url, table="ours")


def load_with_sqlalchemy(source: str, url: str) -> None:
    frame = pl.read_csv(source)
    table = sa.table("theirs", *map(sa.column, frame.columns))
    with sa.create_engine(url).begin() as connection:
        for rows in frame.iter_slices():
            connection.execute(table.insert(), rows.to_dicts())


def unzip_with_polars(source: str, target: str) -> None:
    with zipfile.ZipFile(source) as archive:
        (member,) = archive.namelist()
        pl.read_csv(archive.read(member), infer_schema=False).write_csv(target)
