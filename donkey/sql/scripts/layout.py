"""What a script runs before and after its rows, in one transaction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from donkey.sql.dialects import Dialect, Table
from donkey.sql.dialects.tables import Alias, ColumnNeeds
from donkey.sql.structure.model import TableStructure

# SQLite limits the depth of an expression.
SLICES_PER_STATEMENT = 200


@dataclass(eq=False)
class Section:
    """One table of a script."""

    table: Table
    mode: str
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    structure: TableStructure | None = None
    """If the script makes the table, where that is missing."""
    is_own: bool = False
    """Whether the script is written for the table that it makes, in name and kind."""
    is_circular: bool | None = False
    """Whether its rows may come before their parents. None if only the target can tell."""
    highest_ids: list[tuple[str, int]] = field(default_factory=list)
    """For each batch, the name of its counter and the highest value in it."""
    needs: Sequence[ColumnNeeds] = ()
    """What its values ask of the table's columns."""
    slices: Sequence[Sequence[str]] = ()
    """For `table.slice`, those that came: each has a condition for each of its columns."""
    children: list[Table] = field(default_factory=list)
    """The tables of its lists, whose rows go with the slices of their parents."""
    alias: Alias = field(init=False)
    staging: Table | None = None
    """A temporary table that gathers its rows, if they must all arrive in one statement."""


class Layout:
    """The plain one. `foreign_keys` has those that take rows before the rows that they refer to."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.sections: list[Section] = []

    def add(self, section: Section) -> None:
        is_exact = section.is_own or not section.table.columns
        section.alias = Alias(section.table) if is_exact else self.dialect.alias(section.table)
        self.sections.append(section)

    def take_statement(self, section: Section, statement: str) -> bool:
        """Offers the one statement that has all of a section's rows, in place of its `staging`."""
        return False

    @property
    def replaced(self) -> list[Table]:
        return [section.table for section in self.sections if section.mode == "replace"]

    @property
    def emptied(self) -> list[Table]:
        return [table for table in self.replaced if not table.slice]

    @property
    def made(self) -> list[tuple[Section, TableStructure]]:
        return [(section, section.structure) for section in self.sections if section.structure]

    def opening(self) -> list[str]:
        dialect, replaced = self.dialect, self.replaced
        begin = [dialect.begin] if dialect.begin else []
        if replaced and dialect.begin_replace:
            begin = list(dialect.begin_replace)
        before = [statement for section in self.sections for statement in section.before]
        guards = [statement for table in replaced for statement in dialect.lock(table)]
        guards += self.rollback_guards()
        for section in self.sections:
            together = self.emptied if len(replaced) > 1 else ()
            guards += dialect.guards(section.table, section.mode, together)
            for child in section.children if section.table.slice else ():
                guards += dialect.guards(child, "replace")
        if dialect.transactional_ddl:
            start = begin + before + self.create() + guards
        else:
            # `create` would commit, and what `before` does to a table might not roll back.
            start = self.create() + begin + guards + before
        clear = self.clear() if self.emptied else []
        return [*dialect.settings, *start, *self.defer_keys(), *clear, *self.clear_slices()]

    def rollback_guards(self) -> list[str]:
        tables: dict[bool, list[Table]] = defaultdict(list)
        for section in self.sections:
            may_be_view = not section.is_own and section.mode != "upsert"
            tables[may_be_view].append(section.table)
        guard = self.dialect.rollback_guards
        return [sql for views, some in tables.items() for sql in guard(some, allow_views=views)]

    def before_rows(self, section: Section) -> list[str]:
        own = self.dialect.before_rows(section.table) if section.table.columns else []
        return [*section.alias.opening, *own]

    def after_rows(self, section: Section) -> list[str]:
        own = self.dialect.after_rows(section.table) if section.table.columns else []
        return [*section.alias.closing, *own]

    def closing(self) -> list[str]:
        after = [statement for section in self.sections for statement in section.after]
        return [*self.value_guards(), *self.complete(), *after, "commit", *self.after_commit()]

    def value_guards(self) -> list[str]:
        needs = [own for section in self.sections for own in section.needs]
        return self.dialect.value_guards(needs) if needs else []

    def create(self) -> list[str]:
        create = self.dialect.create_unless_found
        return [sql for section, structure in self.made for sql in create(section.table, structure)]

    def defer_keys(self) -> list[str]:
        return []

    def clear(self) -> list[str]:
        first, *others = self.emptied
        return self.dialect.clear_together(self.emptied) if others else self.dialect.clear(first)

    def clear_slices(self) -> list[str]:
        return [
            statement
            for section in reversed(self.sections)
            for at in range(0, len(section.slices), SLICES_PER_STATEMENT)
            for child in (*section.children, None)
            for statement in self.dialect.clear_slices(
                section.table, section.slices[at : at + SLICES_PER_STATEMENT], child
            )
        ]

    def complete(self) -> list[str]:
        """After the last row: add the keys and indexes, and check what was put off."""
        return []

    def after_commit(self) -> list[str]:
        return []
