import pytest

from donkey import ConfigError, DataError
from tests.support.texts import Given, written


def test_the_header_and_the_footer_frame_the_rows(launch):
    keys = {"template": "@A@", "header": "top", "footer": "@ROW_COUNT@ rows"}
    assert written(launch, keys, {"A": ["1", "2", "3"]}, size=2) == "top\n1\n2\n3\n3 rows\n"
    assert written(launch, keys, {"A": []}) == "top\n0 rows\n"


def test_two_thousand_columns(launch):
    rows = {f"c{number}": ["'"] for number in range(2000)}
    template = ",".join(f"'@{name}@'" for name in rows)
    assert written(launch, {"template": template}, rows) == ",".join(["''''"] * 2000) + "\n"


def test_a_template_needs_no_token(launch):
    assert written(launch, {"template": "x"}, {"A": ["1", "2"]}) == "x\nx\n"


def test_newline_changes_our_line_ends_and_no_value(launch):
    keys = {"template": "a\n'@A@'\n", "header": "top", "newline": "crlf"}
    assert written(launch, keys, {"A": ["x\ny"]}) == "top\r\na\r\n'x\ny'\r\n"


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-8-sig"])
def test_encoding(launch, folder, encoding):
    written(launch, {"template": "@A@", "encoding": encoding}, {"A": ["é", "ü"]}, "o.txt", size=1)
    assert (folder / "o.txt").read_bytes() == "é\nü\n".encode(encoding)


def test_a_character_that_the_encoding_lacks_is_a_bad_row(launch):
    with pytest.raises(DataError, match=r"row 2, column A.*latin-1 lacks"):
        written(launch, {"template": "@A@", "encoding": "latin-1"}, {"A": ["é", "😀"]}, "o.txt")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"template": "INSERT into t values ('@A@')"}, "''"),
        ({"template": "-- note\nupdate t set a = '@A@'"}, "''"),
        ({"jinja": "{% if A %}delete from t where a = '{{ A }}'{% endif %}"}, "''"),
        ({"template": "f('@A@')", "dialect": "sqlite"}, "''"),
        ({"template": "@A@", "escape": "html"}, "&#39;"),
        ({"template": "Update for @A@"}, "'"),
        ({"template": "select '@A@'", "escape": "none"}, "'"),
    ],
)
def test_which_escaping_a_plain_file_gets(launch, keys, expected):
    assert f"O{expected}Brien" in written(launch, keys, {"A": ["O'Brien"]}, "o.txt")


def test_a_bad_last_row_leaves_the_old_file(launch, folder):
    (folder / "out.sql").write_text("old")
    with pytest.raises(DataError, match="row 3"):
        written(launch, {"template": "@A@"}, {"A": ["1", "2", "x"]}, size=1)
    assert (folder / "out.sql").read_text() == "old"


def test_tolerated_rows_are_left_out_and_not_counted(launch, folder):
    keys = {"output.template": "@A@", "output.footer": "@ROW_COUNT@", "rejects.max": 1}
    launch({"output.filename": "out.sql", **keys}, slurper=Given({"A": ["7", "x", "9"]}))
    assert (folder / "out.sql").read_text() == "7\n9\n2\n"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"jinja": "b"}, "not both"),
        ({"header": "@ROW_COUNT@"}, "footer"),
        ({"escape": "html", "dialect": "mysql"}, "for SQL"),
        ({"footer": "😀", "encoding": "ascii"}, "output.footer.*lacks"),
    ],
)
def test_wrong_keys(launch, keys, message):
    with pytest.raises(ConfigError, match=message):
        written(launch, {"template": "a", **keys}, {"A": []})


@pytest.mark.parametrize(
    ("name", "keys", "last_line"),
    [
        ("out.txt", {"header": "insert into t values", "template": "('@V@')"}, "('it''s, ok')"),
        ("out.csv", {"header": "a,b", "template": "@V@,x|y|z"}, '"it\'s, ok",x|y|z'),
        ("out.txt", {"template": "me@home or me@work: @V@"}, "me@home or me@work: it's, ok"),
    ],
)
def test_what_a_template_is_taken_for(launch, name, keys, last_line):
    assert written(launch, keys, {"V": ["it's, ok"]}, name).splitlines()[-1] == last_line


@pytest.mark.parametrize(
    ("keys", "right"), [({"template": "'{{ V }}'"}, "jinja"), ({"jinja": "'@V@'"}, "template")]
)
def test_a_template_under_the_wrong_key_is_refused(launch, keys, right):
    with pytest.raises(ConfigError, match=f"belongs in output.{right}"):
        written(launch, keys, {"V": ["a"]})
