"""`output.new_columns`: the columns of the rows that a table lacks."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from donkey.core.errors import ColumnError, did_you_mean, list_some
from donkey.spitters.table_keys import Load
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.sql.structure.translation import define_plain_table
from donkey.sql.transaction import Transaction

if TYPE_CHECKING:
    from donkey.spitters.table import TableSpitter


def settle_new_columns(
    spitter: TableSpitter, transaction: Transaction, load: Load, stored: StoredTable
) -> tuple[Load, StoredTable]:
    """The rows' columns and the table's, once the table has all that are to be written."""
    new = [name for name in load.table.columns if not stored.find(name)]
    if not new:
        return load, stored
    needed = [name for name in new if name in (*load.table.keys, *load.table.slice)]
    is_all = len(new) == len(load.columns)
    if spitter.new_columns == "error" or needed or (is_all and spitter.new_columns == "ignore"):
        name, key = (needed or new)[0], f"{spitter.prefix}.new_columns"
        may_choose = spitter.new_columns == "error" and not needed
        has_snake = stored.find("_".join(name.split()))
        raise ColumnError(
            f"the table {spitter.table} has no column {name}",
            did_you_mean(name, stored.columns),
            "To join the words of each name with _, set input.names=snake" if has_snake else "",
            f"Set {key}=add or ignore, or rename it with a columns step."
            if may_choose
            else f"{key} can't make up for a key, a slice or every column.",
        )
    if spitter.new_columns == "ignore":
        spitter.report.note(f"not written, since {spitter.table} lacks them: {list_some(new)}")
        return load.without(new), stored
    return load, _add_columns(spitter, transaction, load, stored, new)


def _add_columns(
    spitter: TableSpitter, transaction: Transaction, load: Load, stored: StoredTable, new: list[str]
) -> StoredTable:
    loader, editor, note = transaction.loader, transaction.editor, spitter.report.note
    table = replace(stored.table, columns=new, keys=())
    loader.dialect.check_names(table)
    columns = [column for column in load.columns if column.name in new]
    structure = define_plain_table(loader.dialect, note, table, columns)
    note(f"{spitter.table} {'would gain' if transaction.dry_run else 'gained'} {list_some(new)}")
    if not editor.undoes_creation:
        transaction.stop_if_dry_run()
    if not transaction.live:
        any_value = dict.fromkeys(new, StoredColumn(None, ""))
        return replace(stored, columns={**stored.columns, **any_value})
    is_shared = transaction.has_started or bool(spitter.table_set.names)
    if spitter.mode == "replace" and not loader.dialect.transactional_ddl:
        if transaction.has_started:
            raise ColumnError(
                f"adding {new[0]} to {spitter.table} would commit the tables replaced so far",
                "Add the column first, or copy this table on its own.",
            )
        limits = editor.add_columns(table, structure, is_shared=False)
        loader.isolate_replace()  # The statement has ended the transaction that had the level.
    else:
        limits = editor.add_columns(table, structure, is_shared=is_shared)
    return replace(stored, columns={**limits, **stored.columns})
