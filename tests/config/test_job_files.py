"""The syntax of a job file, seen through the fields of a part."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import javaproperties
import pytest
from hypothesis import given
from hypothesis import strategies as st

from donkey import ConfigError, Specification, Step, Trebuchet, Wirer, wire
from donkey.core.fields import Separator, Template, Url
from tests.support.parts import Recorder

seen = []


@dataclass(frozen=True)
class Database:
    url: Url
    password: str = ""


@dataclass(frozen=True)
class Probe:
    text: str = ""
    template: Template = ""
    separator: Separator = ""
    path: Path | None = None
    count: int = 0
    flag: bool = False
    names: tuple[str, ...] = ()
    call: Callable | None = None
    type: Mapping[str, str] = field(default_factory=dict)
    db: Database | None = None

    def bind(self, schema):
        seen.append(self)
        return Step(schema, lambda batch: batch)


class Probing(Wirer):
    gargler = wire(Probe, "p")


@pytest.fixture
def probe(folder):
    (folder / "in.csv").write_text("a\n1\n")
    (folder / "jobs").mkdir()

    def probe(text, *later):
        (folder / "jobs/job.properties").write_bytes(text.encode())
        sources = ["jobs/job.properties", {"input.filename": "in.csv"}, *later]
        Trebuchet().launch(Specification(sources, Probing), spitter=Recorder())
        return seen.pop()

    return probe


def test_values_take_their_fields_types(probe):
    part = probe('p.count=3\np.flag=TRUE\np.names=a, "b,c" ,d\np.type.unit\\ price.net=long')
    assert (part.count, part.flag) == (3, True)
    assert part.names == ("a", "b,c", "d")
    assert part.type == {"unit price.net": "long"}
    assert probe("p.flag=false").flag is False


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_byte_order_mark_line_ends_comments_and_continuations(probe, end):
    lines = ["\ufeff# a comment \\", "p.text : é \\", "   two", "", "! C:\\data", "p.count 4"]
    part = probe(end.join(lines))
    assert (part.text, part.count) == ("é two", 4)


def test_trailing_spaces_stay_only_in_templates_and_separators(probe):
    part = probe("p.text=a  \np.template=b\\n  \np.separator=\\t ")
    assert (part.text, part.template, part.separator) == ("a", "b\n  ", "\t ")


def test_the_environment_is_expanded_once_and_not_in_templates(probe, monkeypatch):
    monkeypatch.setenv("A", "${B} ")
    part = probe("p.text=${A}|${NOT_SET:-x}|$${A}\np.template=${A}")
    assert (part.text, part.template) == ("${B} |x|${A}", "${A}")


def test_contents_and_mounts_are_relative_to_the_file_that_states_them(probe, folder):
    (folder / "jobs/query.sql").write_text("select '${A}'\n")
    (folder / "db.properties").write_text("url=sqlite:///shop.db\npassword=old")
    part = probe(
        "p.text=contents://query.sql\np.db=properties://../db.properties\np.db.password=new"
    )
    assert part.text == "select '${A}'"
    assert part.db == Database(f"sqlite:///{folder}/jobs/../shop.db", "new")


def test_later_sources_override_and_bring_their_own_folder(probe, folder):
    assert probe("p.path=a.csv").path == folder / "jobs/a.csv"
    assert probe("p.path=a.csv", {"p.path": "b.csv"}).path == folder / "b.csv"


def test_two_jobs_may_each_have_a_module_of_one_name(probe, folder):
    for name in ("one", "two"):
        (folder / name).mkdir()
        (folder / name / "twin_rules.py").write_text(f"def which(): return {name!r}")
        (folder / name / "more.properties").write_text("p.call=twin_rules:which")
    assert [probe("", f"{name}/more.properties").call() for name in ("one", "two")] == [
        "one",
        "two",
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("p.cuont=1", ["line 1", "p.cuont", "Did you mean p.count?"]),
        ("p.tpye.ID=long", ["Did you mean p.type.ID?"]),
        ("p.count=1\n\np.count=2", ["line 3", "twice", "line 1"]),
        ("p.count=many", ['"many" is not a whole number']),
        ("p.flag=maybe", ["true or false"]),
        ("p.db.password=x", ["p.db.url is missing"]),
        ("p.template=\\d+", ["\\d", "\\\\"]),
        ("p.path=C:\\temp", ["\\t", "would be lost"]),
        ("p.path=C:\\users\\me", ["\\u", "would be lost"]),
        ("p.path=data\\new.csv", ["\\n", "would be lost"]),
        ("p.type.unit price=long", ["p.type.unit\\ price"]),
        ("p.text=${NOT_SET}", ["NOT_SET is not set"]),
        ("p.text=${HOME:x}", ["${NAME:-default}", "$${"]),
        ("p.text=${out.dir}/a", ["${NAME:-default}"]),
        ('p.path="out.json"', ["takes no quotes"]),
        ("p.path=out.json # the result", ["a line of its own"]),
        ("p.path=out # results", ["a line of its own"]),
        ("p.text=contents://absent.sql", ["absent.sql"]),
        ("p.db=properties://job.properties", ["mounts itself"]),
        ("p.call=absent:f", ["absent:f", "Looked for absent.py"]),
    ],
)
def test_a_mistake_is_refused_with_its_fix(probe, text, said):
    with pytest.raises(ConfigError) as refusal:
        probe(text)
    assert [words for words in said if words not in str(refusal.value)] == []


@pytest.mark.parametrize("name", ["Order # 5.csv", "Joe's 'best'", "v1.2 #3.csv", "a # b/c"])
def test_a_path_may_hold_quotes_and_hashes(probe, name):
    assert str(probe(f"p.path={name}").path).endswith(name)


@pytest.mark.parametrize("text", ["p.db.password=ab\\qz", "p.db.password qz qz=1"])
def test_a_mistake_in_a_password_shows_none_of_it(probe, text):
    with pytest.raises(ConfigError, match=r"p\.db\.password") as refusal:
        probe(text)
    assert "q" not in str(refusal.value)


@pytest.mark.parametrize("value", ["C:\\data", "contents://absent.txt"])
def test_a_key_with_a_mistake_is_not_also_called_missing(probe, value):
    with pytest.raises(ConfigError, match=r"p\.db\.url") as refusal:
        probe(f"p.db.password=1\np.db.url={value}")
    assert "missing" not in str(refusal.value)


def test_all_faults_come_in_one_message(probe):
    with pytest.raises(ConfigError, match="5 mistakes") as refusal:
        probe("p.txet=1\np.count=x\np.template=\\d\np.db.password=1\nretry.attempts=no")
    assert len(str(refusal.value).splitlines()) >= 6


@given(text=st.text(st.characters(codec="utf-8")))
def test_any_template_written_as_java_would_is_read_back(probe, text):
    assert probe(javaproperties.dumps({"p.template": "." + text})).template == "." + text


@pytest.mark.parametrize(
    "line", ["qz1", "qz.qz", "qz qz", "qzqz==", "qz\\qz", "qz qz=1", "qz:", "p.db.password=\nqz=qz"]
)
def test_a_password_on_a_line_of_its_own_is_not_shown(probe, line):
    with pytest.raises(ConfigError, match=r"line \d: .* not shown") as refusal:
        probe(f"p.db.url=x\n{line}\n")
    assert "qz" not in str(refusal.value)
