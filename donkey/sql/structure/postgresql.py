"""PostgreSQL's own spelling of types, indexes and checks, and what they depend on."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from donkey.sql.dialects.postgresql import do_block
from donkey.sql.structure.model import Check, ColumnDefinition, Counter, ForeignKey, Index
from donkey.sql.structure.reflection import Found, Reflector

# Each query begins with this. Built-in objects are never recorded as dependencies.
TABLES = """
with recursive tables as (
  select c.* from pg_class c join pg_namespace n on n.oid = relnamespace
  where {picked} and coalesce(nspname = {schema}, pg_table_is_visible(c.oid))
    and nspname not in ('pg_catalog', 'information_schema')),
uses_own_code as (
  select classid, objid from pg_depend where refclassid in ('pg_proc'::regclass,
    'pg_operator'::regclass, 'pg_opclass'::regclass, 'pg_ts_config'::regclass))"""
COLUMNS = """
select relname, attname, format_type(atttypid, atttypmod), attnotnull, attidentity::text,
  attgenerated::text, pg_get_expr(adbin, adrelid),
  ('pg_attrdef'::regclass, d.oid) in (select * from uses_own_code),
  (select collname::text from pg_collation where oid = attcollation and oid <> typcollation
    and collnamespace = 'pg_catalog'::regnamespace),
  case when atttypid in (1042, 1043) and atttypmod > 0 then atttypmod - 4 end,
  atttypid::int8, typtype::text
from tables t join pg_attribute on attrelid = t.oid join pg_type y on y.oid = atttypid
left join pg_attrdef d on adrelid = attrelid and adnum = attnum
where attnum > 0 and not attisdropped order by relname, attnum"""
# Each type that is not built in, with the types that it is made of, and what makes it.
OWN_TYPES = """
select y.oid::int8, format_type(y.oid, null), array(
    select typbasetype::int8 union select typelem union
    select atttypid from pg_attribute where attrelid = typrelid and not attisdropped),
  case when not pg_type_is_visible(y.oid) then typnamespace::regnamespace::text end,
  case when typcategory = 'A' and typtype = 'b' then '' else coalesce(
    (select format('create extension %I', extname) from pg_depend
      join pg_extension e on e.oid = refobjid
      where classid = 'pg_type'::regclass and objid = y.oid and deptype = 'e'),
    case typtype
    when 'e' then format('create type %s as enum (%s)', y.oid::regtype,
      (select string_agg(quote_literal(enumlabel), ', ' order by enumsortorder)
        from pg_enum where enumtypid = y.oid))
    when 'c' then format('create type %s as (%s)', y.oid::regtype,
      (select string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', '
        order by attnum) from pg_attribute where attrelid = typrelid and not attisdropped))
    when 'd' then concat_ws(' ', 'create domain', y.oid::regtype, 'as',
      format_type(typbasetype, typtypmod), 'default ' || pg_get_expr(typdefaultbin, 0),
      case when typnotnull then 'not null' end,
      (select string_agg(format('constraint %I %s', conname, pg_get_constraintdef(oid)), ' ')
        from pg_constraint where contypid = y.oid and contype = 'c' and convalidated))
    end) end
from pg_type y left join pg_class r on r.oid = typrelid
where typnamespace <> 'pg_catalog'::regnamespace and coalesce(relkind, 'c') = 'c'
  and not exists (select from pg_type e join pg_class c on c.oid = e.typrelid
    where e.oid = y.typelem and c.relkind <> 'c')
  and (typtype <> 'd' or ('pg_type'::regclass, y.oid) not in (
    select classid, objid from pg_depend where refclassid = 'pg_proc'::regclass))
  and y.oid not in (select contypid from pg_constraint
    where ('pg_constraint'::regclass, oid) in (select * from uses_own_code))"""
INDEXES = """
select t.relname, i.relname, indisunique, contype is not null,
  amname in ('btree', 'hash') and indexprs is null and indpred is null
    and contype is distinct from 'x',
  array(select attname::text from generate_series(0, indnkeyatts - 1) n
    join pg_attribute on attrelid = indrelid and attnum = indkey[n] order by n),
  array(select attname::text from generate_series(0, indnkeyatts - 1) n
    join pg_attribute on attrelid = indrelid and attnum = indkey[n] where indoption[n] & 1 = 1),
  case when ('pg_class'::regclass, i.oid) not in (select * from uses_own_code) then coalesce(
    pg_get_constraintdef(k.oid),
    substring(pg_get_indexdef(i.oid) from '^(?:[^"]|"[^"]*")*? (USING .*)$')) end
from tables t join pg_index on indrelid = t.oid join pg_class i on i.oid = indexrelid
join pg_am a on a.oid = i.relam
left join pg_constraint k on conindid = i.oid and conrelid = t.oid and contype in ('u', 'x')
where indisvalid and not indisprimary order by 1, 2"""
CHECKS = """
select relname, conname, pg_get_constraintdef(k.oid),
  convalidated and ('pg_constraint'::regclass, k.oid) not in (select * from uses_own_code)
from tables t join pg_constraint k on conrelid = t.oid where contype = 'c' order by 1, 2"""
PARTITION_KEYS = """
select relname, k.conname from tables t join pg_constraint k on conrelid = t.oid
join pg_constraint whole on whole.oid = k.conparentid and whole.conrelid = t.oid"""
EXTRAS = """
select relname, 'the trigger ' || tgname from tables t join pg_trigger on tgrelid = t.oid
where not tgisinternal
union all select relname, 'the rule ' || rulename from tables t join pg_rewrite on ev_class = t.oid
union all select relname, 'the policy ' || polname from tables t join pg_policy on polrelid = t.oid
union all select relname, 'the comments' from tables t
where t.oid in (select objoid from pg_description where classoid = 'pg_class'::regclass)
union all select relname, 'the grants' from tables
where exists (select from aclexplode(relacl) where grantee <> relowner)
union all select relname, 'the row-level security' from tables where relrowsecurity
union all select relname, 'the step of the counter of ' || attname from tables t
join pg_attribute on attrelid = t.oid left join pg_attrdef a on adrelid = t.oid and adnum = attnum
where attnum > 0 and exists (select from pg_sequence s, pg_depend d where seqincrement <> 1 and (
  (d.classid, d.objid, d.refobjid) = ('pg_attrdef'::regclass, a.oid, seqrelid)
  or (d.objid, d.refobjid, d.refobjsubid, d.deptype) = (seqrelid, t.oid, attnum, 'i')))
union all select relname, 'the partitioning' from tables where relkind = 'p'
union all select relname, 'the inheritance' from tables t join pg_inherits on inhrelid = t.oid
union all select relname, 'the collation of ' || attname from tables t
join pg_attribute on attrelid = t.oid join pg_collation c on c.oid = attcollation
where collnamespace <> 'pg_catalog'::regnamespace order by 1, 2"""
NAMES = """
select relname from pg_class where relnamespace in (select relnamespace from tables)"""
FIRST_OWN_OID = 16384
INTEGERS = ("smallint", "integer", "bigint")
IDENTITIES: dict[str, Counter] = {"a": "always", "d": "by default"}
RESTRICTIONS = {"e": "enum", "d": "domain"}


class PostgresqlReflector(Reflector):
    def _ask(self, sql: str) -> Sequence[Any]:
        text = self.dialect.string
        picked = f"relname = {text(self.table)}" if self.table else "relkind in ('r', 'p')"
        tables = TABLES.format(picked=picked, schema=text(self.schema) if self.schema else "null")
        return self.connection.execute(tables + sql)

    @cached_property
    def _types(self) -> dict[int, Sequence[Any]]:
        return {oid: rest for oid, *rest in self._ask(OWN_TYPES)}

    def columns(self) -> Found[ColumnDefinition]:
        for table, *row in self._ask(COLUMNS):
            yield table, self._column(table, row)

    def _column(self, table: str, row: Sequence[Any]) -> ColumnDefinition:
        name, declared, not_null, identity, generated, sql, uses_code, *rest = row
        collation, length, oid, type_kind = rest
        uses_sequence = "nextval(" in (sql or "")
        is_serial = uses_sequence and sql.startswith("nextval(") and declared in INTEGERS
        if uses_code or uses_sequence:
            if not is_serial:
                self.left_out.append(
                    (table, f"the {'formula' if generated else 'default'} of {name}")
                )
            sql = None
        statements = list(self._make_type(oid))
        if None in statements:
            self.left_out.append((table, f"the type {declared} of {name}"))
            declared, statements, sql, type_kind = "", [], None, ""
        storage = "virtual" if generated == "v" else "stored"
        restriction = RESTRICTIONS.get(type_kind)
        return ColumnDefinition(
            name,
            declared,
            nullable=not not_null,
            default=None if generated else sql,
            collation=collation and self.dialect.quote(collation),
            counter="by default" if is_serial else IDENTITIES.get(identity),
            generated=f"generated always as ({sql}) {storage}" if generated and sql else None,
            length=length,
            own_types=list(filter(None, statements)),
            restriction=restriction and f"the {restriction} {declared}",
        )

    def _make_type(self, oid: int) -> Iterator[str | None]:
        """None for a type that we can't make, such as a domain that calls a user's function."""
        if oid < FIRST_OWN_OID:
            return
        name, parts, schema, create = self._types.get(oid, ("", [], None, None))
        for part in parts:
            yield from self._make_type(part)
        if create and schema:
            yield self._if_missing("to_regnamespace", schema, f"create schema {schema}")
        yield create and self._if_missing("to_regtype", name, create)

    def _if_missing(self, find: str, name: str, create: str) -> str:
        return do_block(
            f"begin if {find}({self.dialect.string(name)}) is null then\n{create};\nend if; end"
        )

    def indexes(self) -> Found[Index]:
        for table, name, unique, is_constraint, is_plain, columns, *rest in self._ask(INDEXES):
            yield table, Index(name, columns if is_plain else (), unique, is_constraint, *rest)

    def foreign_keys(self) -> Found[ForeignKey]:
        """A key to a partitioned table comes again for each partition."""
        keys = list(super().foreign_keys())
        copies = set(self._ask(PARTITION_KEYS)) if len(keys) > 1 else ()
        return ((table, key) for table, key in keys if (table, key.name) not in copies)

    def checks(self) -> Found[Check]:
        for table, name, definition, can_be_made in self._ask(CHECKS):
            if can_be_made:
                yield table, Check(name, definition)
            else:
                self.left_out.append((table, f"the check {name}"))

    def taken_names(self) -> list[str]:
        return [name for (name,) in self._ask(NAMES)]

    def extras(self) -> Found[str]:
        yield from self._ask(EXTRAS)


REFLECTOR = PostgresqlReflector
