from datetime import date
from decimal import Decimal

import jinja2
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donkey import ConfigError, DataError
from donkey.templates.jinja.filters import percent_format
from donkey.templates.sql import SqlEscape
from tests.support.converting import outcomes
from tests.support.texts import Given, texts, written

ROWS = {"ID": ["1", "-5"], "NAME": ["O'Brien", None], "unit price": ["2.50", "3"]}


@pytest.mark.parametrize(
    ("jinja", "lines"),
    [
        ("'{{ NAME[:2] }}'", ["'O'''", "null"]),
        ("'{{ name|upper }}'", ["'O''BRIEN'", "null"]),
        ("'{{ NAME|default('it\\'s') }}'", ["'O''Brien'", "'it''s'"]),
        ("'{{ ID ~ ':' ~ NAME }}'", ["'1:O''Brien'", "'-5:'"]),
        ("'{{ \"it's\" }}'", ["'it''s'", "'it''s'"]),
        ("{{ row['unit price']|decimal * 2 }} {{ row.id|int + 1 }}", ["5.00 2", "6 -4"]),
        ("10-{% if ID %}{{ ID }}{% endif %}", ["10-1", "10-(-5)"]),
        ("{% if NAME %}'{{ NAME }}'{% elif ID %}default{% endif %}", ["'O''Brien'", "default"]),
        ("'a{% if ID == '1' %} {{ NAME }}{% endif %}'", ["'a O''Brien'", "'a'"]),
        ("{% set NAME = NAME or 'x' %}'{{ NAME }}'", ["'O''Brien'", "'x'"]),
        ("{% if NAME %}{% set n = 1 %}{% else %}{% set n = 2.5 %}{% endif %}{{ n }}", ["1", "2.5"]),
        ("{% set t %}it's {{ NAME }}{% endset %}'{{ t }}'", ["'it''s O''Brien'", "'it''s '"]),
        ("'{% filter upper %}a{{ NAME }}{% endfilter %}'", ["'AO''BRIEN'", "'A'"]),
        ("{{ ID == '1' }} {{ NAME|length or 'default' }}", ["true 7", "false default"]),
        ("{% macro q(v) %}'{{ v }}'{% endmacro %}{{ q(NAME) }}", ["'O''Brien'", "null"]),
        ("{% macro q(v) %}<{{ v }}>{% endmacro %}'{{ q(NAME) }}'", ["'<O''Brien>'", "'<>'"]),
        (
            "{% for v in row.values() %}'{{ v }}'{{ ', ' if not loop.last }}{% endfor %}",
            ["'1', 'O''Brien', '2.50'", "'-5', null, '3'"],
        ),
        ("'{% for v in [ID, NAME] %}{{ v }}, {% endfor %}'", ["'1, O''Brien, '", "'-5, , '"]),
        ("{% for c in NAME[:2] %}'{{ c }}',{% endfor %}", ["'O','''',", ""]),
        ("{% if NAME -%} a {%- endif -%}", ["a", ""]),
        ("'{{ NAME if NAME }}'", ["'O''Brien'", "''"]),
        ("{{ NAME|length|default('NULL') }}", ["7", "NULL"]),
        ("{% set t = 'a' if NAME else 'b' %}into {{ t }}", ["into a", "into b"]),
        ("{% for t in ['a', 'b'] %}{{ t }};{% endfor %}", ["a;b;", "a;b;"]),
        ("{% macro q(v) %}'{{ v }}'{% endmacro %}{{ q(NAME)|trim }}", ["'O''Brien'", "null"]),
        ("'{{ row.get('name') }}'", ["'O''Brien'", "null"]),
    ],
)
def test_what_is_given_is_escaped_where_it_stands(launch, jinja, lines):
    assert written(launch, {"jinja": jinja}, ROWS).splitlines() == lines


@pytest.mark.parametrize(
    ("jinja", "message"),
    [
        ("{% if false %}{{ NMAE }}{% endif %}", "Did you mean NAME"),
        ("{{ row['unit prise'] }}", "Did you mean unit price"),
        ("{% if ID %}{{ NAME|uper }}{% endif %}", "Did you mean upper"),
        *[(f"{{{{ {sum_} }}}}", "ID is text") for sum_ in ("ID * 2", "ID + ID", "ID / 2")],
        ("{{ loop.index }}", "no column loop"),
        ("{% if ID %}'{% endif %}{{ NAME }}'", "left open on one way"),
        ("{% for c in ID %}'{% endfor %}", "left open on one way"),
        ("{% macro m() %}'{% endmacro %}{{ m() }}", "leaves a quote open"),
        ("{% if ID %}a{% else %}/*! {{ ID }} */{% endif %}", "can't be kept safe"),
        ("{% include 'other' %}", "include can't be used"),
        ("{{ NAME|safe }}", "escape=none"),
        ("a\n{% if %}", "line 2"),
        ("{{ unit price }}", r"as row\['unit price'\]"),
        ("{{ unit_price }}", r"as row\['unit price'\]"),
    ],
)
def test_a_wrong_template_is_refused_before_any_row(launch, jinja, message):
    with pytest.raises(ConfigError, match=message):
        written(launch, {"jinja": jinja}, {name: [] for name in ROWS})


@pytest.mark.parametrize(
    ("jinja", "message"),
    [
        ("{{ NAME|upper }}", "column NAME: .* written without quotes"),
        ("{{ NAME|int }}", "is not a whole number"),
        ("{{ row['unit price']|int }}", "is not a whole number"),
        ("'{{ NAME.__class__ }}'", "unsafe"),
        ("'{{ NAME.nothing }}'", "no attribute"),
        ("'{{ NAME.upper }}'", "column NAME"),
        ("{% set t = 'a' %}{% set t = NAME %}{{ t }}", "written without quotes"),
        ("{{ (ID or 0) * 2 }}", "is text, and is used as a number"),
        ("{{ ID|trim + ID|trim }}", "is text, and is used as a number"),
        ("{{ row['unit price'] < '10' }}", "is text, and is used as a number"),
        ("{{ NAME > 1 }}", "can't be compared"),
    ],
)
def test_a_row_that_cannot_be_rendered_is_named(launch, jinja, message):
    with pytest.raises(DataError, match=f"given, row 1.*{message}"):
        written(launch, {"jinja": jinja}, ROWS)


@pytest.mark.parametrize("jinja", ["{{ 6 // N|int }}", "{% if N %}{{ 6 // N|int }}{% endif %}"])
def test_rendering_goes_on_after_a_bad_row(launch, folder, jinja):
    keys = {"output.filename": "out.sql", "output.jinja": jinja, "rejects.max": 4}
    report = launch(keys, slurper=Given({"N": ["0", "1", "x", "0", "3", "0"]}))
    assert (report.written, report.rejected) == (2, 4)
    assert (folder / "out.sql").read_text() == "6\n2\n"


def test_typed_and_nested_values_are_raw(launch):
    rows = {
        "DAY": pl.Series([date(2024, 1, 31)]),
        "COST": pl.Series([Decimal("1.50")]),
        "TAGS": pl.Series([["a", 'b"']]),
    }
    jinja = "[{{ DAY.year }}, {{ DAY or none }}, {{ COST * 2 }}, "
    jinja += "{{ TAGS|map('upper') }}, {{ TAGS[0]|tojson }}]"
    text = written(launch, {"jinja": jinja}, rows, "out.json")
    assert text == '[2024, "2024-01-31", 3.00, ["A","B\\""], "a"]\n'


@settings(max_examples=15)
@given(st.lists(texts() | st.none(), min_size=1), st.sampled_from(["sqlite", "mysql", "mssql"]))
def test_jinja_gives_the_bytes_that_tokens_give(launch, values, dialect):
    tokens = "f('@V@', 'a @V@') /* @V@ */"
    expected = written(launch, {"template": tokens, "dialect": dialect}, {"V": values})
    for before, value in [("", "V"), ("{% for v in [V] %}", "v")]:
        jinja = before + tokens.replace("@V@", f"{{{{ {value} }}}}") + "{% endfor %}" * bool(before)
        assert written(launch, {"jinja": jinja, "dialect": dialect}, {"V": values}) == expected


@settings(max_examples=15)
@given(st.lists(st.text("ab ,", max_size=6), min_size=1), st.integers(1, 4))
def test_with_no_escaping_the_text_is_what_jinja_gives(launch, values, size):
    jinja = (
        "{% for c in V %}{% if c == 'a' %}A {% elif c == 'b' %}{{ loop.index }}{% else %}, {{ V }}"
        "{% endif %}{% else %}none{% endfor %} {{ V|title }}"
    )
    expected = "".join(jinja2.Template(jinja).render(V=value) + "\n" for value in values)
    assert written(launch, {"jinja": jinja}, {"V": values}, "out.txt", size) == expected


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("V.split(';')[0].upper()", None, "null"),
        ("V|split(';')|last", "a;b", "'b'"),
        ("V|int + 1", None, "null"),
        ("-(V|int)", None, "null"),
        ("V + '!' + V", None, "'!'"),
        ("[V|int > 9, V|int <= 9, 'a' in V, V in 'a']", None, "'[false,false,false,false]'"),
        ("[V > 9, V == 10, V in [1, 10], 1 < V < 5]", "10", "'[true,true,true,false]'"),
        ("V == true", "TRUE", "'true'"),
        ("V|decimal * 1.1", "2.50", "'2.750'"),
        ("V|decimal == 0.1", "0.10", "'true'"),
        ("V|decimal", "0.0000001", "'0.0000001'"),
        ("V|round(2)", "0.125", "'0.13'"),
        ("V|round(1, 'floor')", "-0.11", "'-0.2'"),
        ("'%.2f'|format(V)", "123456789012345678901234567890.675", f"'{'1234567890' * 3}.68'"),
        ("'%.2f'|format(V|float)", None, "null"),
        ("'%s-%s'|format(1, V) ~ '%s|' % V ~ '{}.'.format(V)", None, "'1-|.'"),
        ("'a-b'|replace('-', V)", None, "'ab'"),
        ("'=' * V|int", "3", "'==='"),
    ],
)
def test_null_and_text_that_spells_a_number(launch, expression, value, expected):
    assert (
        written(launch, {"jinja": f"'{{{{ {expression} }}}}'"}, {"V": [value]}).strip() == expected
    )


@given(
    st.from_regex(r"a?%[-+ 0]{0,2}[1-9]?(\.[0-3])?[sdfex]%%", fullmatch=True),
    st.integers(-999, 999),
)
def test_format_is_pythons(layout, number):
    assert percent_format(layout, number) == layout % number
    if "f" in layout and number and not {"-", "0"} <= set(layout):
        assert percent_format(layout, Decimal(number)) == layout % number


def test_a_date_is_compared_with_the_text_that_spells_it(launch):
    rows = {"DAY": pl.Series([date(2024, 1, 31), None])}
    jinja = "{{ DAY == '2024-01-31' }} {{ DAY > '2024-01-01' }} '{{ DAY.strftime('%d') }}'"
    assert written(launch, {"jinja": jinja}, rows) == "true true '31'\nfalse false null\n"


@pytest.mark.parametrize(
    ("name", "jinja", "expected"),
    [
        ("out.xml", "<a>{{ V or 'R&D' }}</a>", "<a>R&amp;D</a>"),
        ("out.html", "<option {{ 'selected' if not V }}>", "<option selected>"),
        ("out.sh", "echo {{ V or 'no name' }}", "echo 'no name'"),
        ("out.csv", "1,{{ V or 'a,b' }}", '1,"a,b"'),
        ("out.json", "[{{ V|default('null') }}]", "[null]"),
    ],
)
def test_a_constant_is_a_value_where_text_needs_no_quotes(launch, name, jinja, expected):
    assert written(launch, {"jinja": jinja}, {"V": [None]}, name) == expected + "\n"


@given(st.lists(st.tuples(st.sampled_from("abc"), texts("\0") | st.none()), min_size=1, max_size=6))
@settings(max_examples=10)
def test_conditions_within_quotes(launch, rows):
    jinja = (
        "'<{% if K == 'a' %}a: {{ V }}{% elif K == 'b' %}b{% endif %}"
        "{% if K != 'c' %}it''s{% else %}{{ V }}{% endif %}{% if V %}, v{% else %}-{% endif %}'"
    )
    meant = [
        {"a": f"<a: {v or ''}it's", "b": "<bit's", "c": f"<{v or ''}"}[k] + (", v" if v else "-")
        for k, v in rows
    ]
    expected = written(launch, {"template": "'@V@'", "dialect": "postgresql"}, {"V": meant})
    columns = {"K": [k for k, _ in rows], "V": [v for _, v in rows]}
    assert written(launch, {"jinja": jinja, "dialect": "postgresql"}, columns) == expected


def test_long_lists_of_constants_and_of_branches(launch):
    names = [f"c{number}" for number in range(250)]
    arms = "".join(f"{{% elif V == '{name}' %}}{name.upper()}" for name in names)
    jinja = (
        f"{{% for c in {names} %}}{{{{ c }}}} {{% endfor %}}'{{% if not V %}}{arms}{{% endif %}}'"
    )
    assert written(launch, {"jinja": jinja}, {"V": ["c249"]}).split() == [*names, "'C249'"]


def test_an_input_with_no_records_has_any_column(launch, folder):
    (folder / "in.xml").write_text("<all/>")
    keys = {"output.filename": "out.sql", "output.jinja": "select '{{ row['a b'] }}', {{ c }}"}
    assert launch({"input.filename": "in.xml", **keys}).written == 0
    assert (folder / "out.sql").read_text() == ""


@pytest.mark.parametrize("text", ["1e3", " 1000.0 ", "+01000", ".1E4", "1_000", "١٢", "1e", "0x1"])
@pytest.mark.parametrize("filter", ["int", "decimal", "float"])
def test_a_filter_takes_for_a_number_what_a_type_does(launch, text, filter):
    jinja = f"{{{{ V|{filter}(0) == 1000 }}}} {{{{ V == 1000 }}}}"
    expected = "true true\n" if outcomes([text], "long") == [1000] else "false false\n"
    assert written(launch, {"jinja": jinja}, {"V": [text]}) == expected


@pytest.mark.parametrize("filter", ["int", "decimal", "float", "round(2)"])
def test_a_huge_exponent_is_a_bad_row(launch, filter):
    with pytest.raises(DataError, match=r"is not a (whole )?number"):
        written(launch, {"jinja": f"{{{{ V|{filter} }}}}"}, {"V": ["1e999999999"]})


@pytest.mark.parametrize(
    ("piece", "expected"),
    [
        ("'{{ V|upper }}', ", "'A''B', "),
        ("'{{ V or 'x' }}', ", "'a''b', "),
        ("{{ V|length|default('NULL') }}, ", "3, "),
        ("{% if V %}'{{ V }}'{% else %}null{% endif %}, ", "'a''b', "),
    ],
)
def test_the_text_scanned_for_quotes_grows_only_as_the_template_does(
    launch, monkeypatch, piece, expected
):
    scanned, state = [], SqlEscape.state
    monkeypatch.setattr(SqlEscape, "state", lambda *a: scanned.append(len(a[1])) or state(*a))
    totals = []
    for count in (50, 200):
        scanned.clear()
        assert written(launch, {"jinja": piece * count}, {"V": ["a'b"]}) == expected * count + "\n"
        totals.append(sum(scanned))
    assert totals[1] < totals[0] * 5


def test_a_macro_may_call_itself_and_be_both_written_and_used_as_a_value(launch):
    jinja = (
        "{% macro each(s) %}'{{ s[0] }}'{% if s[1:] %}, {{ each(s[1:]) }}{% endif %}{% endmacro %}"
        "{{ each(V) }} {{ each(V)|length }}"
    )
    assert written(launch, {"jinja": jinja}, {"V": ["a'"]}) == "'a', '''' 8\n"


def test_thousands_of_values(launch, folder):
    keys = {"output.filename": "out.txt", "output.jinja": "{{ A }}," * 5000}
    launch(keys, slurper=[{"A": "x"}])
    assert (folder / "out.txt").read_text() == "x," * 5000 + "\n"
