import csv
import html
import io
import json
import subprocess
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from donkey import ConfigError, DataError
from tests.support.texts import AWKWARD, texts, written

CONTROLS = "".join(map(chr, [*range(9), 11, 12, *range(14, 32), 0xFFFE, 0xFFFF]))


def with_texts(lacking=""):
    some = given(st.lists(texts(lacking), min_size=20, max_size=20))
    return lambda test: settings(max_examples=8)(example(AWKWARD)(some(test)))


@with_texts()
def test_json(launch, values):
    text = written(launch, {"template": '{"a": "@V@", "b": "\\"@V@"}'}, {"V": values}, "o.jsonl")
    assert [json.loads(line) for line in text.split("\n")[:-1]] == [
        {"a": v, "b": f'"{v}'} for v in values
    ]


@pytest.mark.parametrize("delimiter", [",", ";"])
@with_texts()
def test_csv(launch, delimiter, values):
    template = delimiter.join(["@V@", '"@V@"', "a @V@"])
    text = written(launch, {"template": template, "spreadsheet": False}, {"V": values}, "o.csv")
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    assert list(rows) == [[v, v, f"a {v}"] for v in values]


@with_texts(CONTROLS)
def test_xml(launch, values):
    template = "<r a='@V@' b=\"@V@\"><!--@V@--><c>@V@</c><d><![CDATA[]]@V@]]></d></r>"
    keys = {"template": template, "header": '<?xml version="1.0"?><all>', "footer": "</all>"}
    root = ElementTree.fromstring(written(launch, keys, {"V": values}, "o.xml"))
    found = [(r.get("a"), r.get("b"), r.findtext("c"), r.findtext("d")) for r in root]
    assert found == [(v, v, v, f"]]{v}") for v in values]


@with_texts("\0")
def test_html(launch, values):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append(dict(attributes))
    parser.handle_data = lambda data: found.append(data)
    template = "<a title='@V@' href=\"/@V@\">it's @V@</a><!-- @V@ -->"
    parser.feed(written(launch, {"template": template}, {"V": values}, "o.html"))
    expected = [item for v in values for item in ({"title": v, "href": f"/{v}"}, f"it's {v}", "\n")]
    assert found == expected


@with_texts("\0")
def test_shell(launch, values):
    template = """printf '%s\\0' @V@ 'a@V@' "it's @V@" "$(printf %s. @V@)" # it's @V@"""
    written(launch, {"template": template}, {"V": values}, "o.sh")
    printed = subprocess.run(["sh", "o.sh"], capture_output=True, check=True).stdout.decode()
    assert printed.split("\0")[:-1] == [
        w for v in values for w in (v, f"a{v}", f"it's {v}", f"{v}.")
    ]


@pytest.mark.parametrize(
    ("name", "template", "expected"),
    [
        ("o.json", '{"@V@": "@V@", "b": @V@}', '{"": null, "b": null}'),
        ("o.csv", "@V@,@V@", ","),
        ("o.sh", "echo @V@", "echo ''"),
        ("o.html", "<p>@V@</p>", "<p></p>"),
        ("o.txt", "it's @V@.", "it's ."),
    ],
)
def test_null(launch, name, template, expected):
    assert written(launch, {"template": template}, {"V": [None]}, name) == expected + "\n"


@pytest.mark.parametrize(
    ("name", "template"),
    [
        *[("o.html", t) for t in ("<a b=@V@>", "<@V@>", "<a @V@>", '<a onclick="f(@V@)">')],
        *[("o.html", t) for t in ("<script>a = '@V@'</script>", "<p style='@V@'>", "<a b='@V@")],
        *[("o.sh", t) for t in ("echo `a @V@`", "echo $((@V@))", "echo ${a:-@V@}", 'a "$b@V@"')],
        *[("o.sh", t) for t in ("cat <<E\n@V@\nE", "echo \\@V@", "echo $'@V@'", "echo '@V@")],
        ("o.json", '"\\@V@"'),
        ("o.csv", '"a"@V@'),
        ("o.xml", "<?a @V@?>"),
    ],
)
def test_a_place_where_a_value_would_be_code_is_refused(launch, name, template):
    with pytest.raises(ConfigError, match=r"can't be kept safe|never closed"):
        written(launch, {"template": template}, {"V": []}, name)


@pytest.mark.parametrize(
    ("name", "header"), [("o.html", "<script>"), ("o.sh", "cat <<E"), ("o.sql", "do $$ begin")]
)
def test_what_the_header_opens_counts(launch, name, header):
    with pytest.raises(ConfigError, match="can't be kept safe"):
        written(launch, {"template": "'@V@'", "header": header}, {"V": []}, name)


@pytest.mark.parametrize(
    ("name", "template", "value"),
    [
        ("o.html", '<a href="@V@">', " Java\tScript:alert(1)"),
        ("o.xml", "<a>@V@</a>", "\x01"),
        ("o.json", "[@V@]", "1, 2"),
        ("o.json", "[@V@]", "007"),
        ("o.sh", "echo @V@", "\0"),
    ],
)
def test_a_value_that_cannot_stay_text_is_a_bad_row(launch, name, template, value):
    with pytest.raises(DataError, match="row 1, column V"):
        written(launch, {"template": template}, {"V": [value]}, name)


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("o.sql", "execute immediate 'drop user @V@';"),
        ("o.sql", "EXEC(N'select ''@V@''')"),
        ("o.sql", "prepare s from 'select @V@';"),
        ("o.sh", "eval echo @V@"),
        ("o.sh", 'true && eval "a=1; b=@V@"'),
        ("o.sh", "sudo /bin/bash -e -c 'echo @V@'"),
    ],
)
def test_a_value_within_code_that_is_run_again_is_refused(launch, name, template):
    with pytest.raises(ConfigError, match="can't be kept safe"):
        written(launch, {"template": template}, {"V": []}, name)


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("o.sql", "exec greet 'Dear @V@';"),
        ("o.sql", "select 'execute', 'Dear @V@';"),
        ("o.sql", "execute '@V@';"),
        ("o.sh", "echo eval @V@; eval true; echo @V@"),
        ("o.sh", "echo 'try sh -c a@V@'"),
        ("o.sh", """sh -c 'echo "$1"' sh @V@"""),
    ],
)
def test_a_value_beside_such_code_is_written(launch, name, template):
    assert written(launch, {"template": template}, {"V": ["x"]}, name) == (
        template.replace("@V@", "x") + "\n"
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"template": '<a href="/find?a=1&amp;q=@V@&amp;z=2">'},
        {"jinja": '<a href="/find?a=1&amp;q={{ V|urlencode }}&amp;z=2">'},
    ],
)
@pytest.mark.parametrize("value", ["R&D #1", "a+b=c", "100%", '"><b>\n', "é?"])
def test_a_links_parameter_arrives_whole(launch, keys, value):
    link = html.unescape(written(launch, keys, {"V": [value]}, "o.html").split('"')[1])
    assert parse_qsl(urlsplit(link).query) == [("a", "1"), ("q", value), ("z", "2")]
