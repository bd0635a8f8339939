import gzip
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donkey import ConfigError, DataError
from donkey.core.stream import slurp
from donkey.formats.xml import reading
from donkey.slurpers import xml
from donkey.slurpers.xml import XmlSlurper


def read(name="in.xml", **keys):
    with slurp(XmlSlurper(filename=Path(name).absolute(), **keys)) as stream:
        return [row for batch in stream for row in batch.rows.to_dicts()]


@pytest.fixture
def rows(folder):
    def rows(text, **keys):
        Path("in.xml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(**keys)

    return rows


@pytest.mark.parametrize(
    ("record", "row"),
    [
        ('<r><code>A</code><unit code="kg"/></r>', {"code": "A", "unit": {"code": "kg"}}),
        ('<r id="007"><n> 1e5 </n><e/></r>', {"id": "007", "n": " 1e5 ", "e": None}),
        ('<r code="a"><code>b</code></r>', {"attribute_code": "a", "code": "b"}),
        ('<r><price unit="EUR">3</price></r>', {"price": "3", "price_unit": "EUR"}),
        ('<r><a b="1">2</a><a_b>3</a_b></r>', {"a": "2", "a_b_2": "1", "a_b": "3"}),
        ("<r><t>a</t><x>1</x><t>b</t></r>", {"t": ["a", "b"], "x": "1"}),
        ('<r><t k="1">a</t><t/></r>', {"t": [{"k": "1", "text": "a"}, None]}),
        ("<r><p>Hi <b>big</b> world</p></r>", {"p": {"b": "big", "text": "Hi big world"}}),
        ("<r><p><b>big</b> world</p></r>", {"p": {"b": "big", "text": "big world"}}),
        ("<r><a>x<!-- no -->y<![CDATA[<&>]]>&#233;&amp;lt;</a></r>", {"a": "xy<&>é&lt;"}),
        ('<r xmlns="u" xmlns:q="v"><a>1</a><q:a>2</q:a></r>', {"a": "1", "q_a": "2"}),
        (f'<r xmlns:i="{reading.NIL[0]}"><a i:nil="true"/></r>', {"a": None}),
        ("<r>only text</r>", {"text": "only text"}),
        ("<r/>", {"element": "r"}),
    ],
)
def test_every_value_of_a_record_is_kept(rows, record, row):
    assert rows(f"<all>{record}</all>") == [row]


def test_records_of_several_kinds_say_which_they_are(rows):
    found = rows('<all><car id="1"/><van id="2"/></all>')
    assert found == [{"id": "1", "element": "car"}, {"id": "2", "element": "van"}]


@pytest.mark.parametrize("record", ["item", "ITEM", "n:item", "channel/item"])
def test_the_record_may_lie_at_any_depth(rows, record):
    text = '<rss xmlns:n="u"><channel><title>t</title><n:item><a>1</a></n:item></channel></rss>'
    assert rows(text, record=record) == [{"a": "1"}]


def test_a_misspelt_record_is_refused(rows):
    with pytest.raises(ConfigError, match=r"input.record.*\n.*Did you mean item"):
        rows("<all><item/></all>", record="itme")
    assert rows("<all/>", record="item") == []


def test_a_child_first_seen_late_is_kept_and_lines_are_physical(rows):
    usual = "<r>\r\n<a>x</a>\r\n</r>\r\n" * 30_000
    found = rows(f"<all>\n{usual}<r><a>1</a><a>2</a><b>new</b></r>\n{usual}</all>", line_column="n")
    assert found[0] == {"a": ["x"], "b": None, "n": 2}
    assert found[30_000] == {"a": ["1", "2"], "b": "new", "n": 90_002}
    assert found[-1] == {"a": ["x"], "b": None, "n": 180_000}


@pytest.mark.parametrize("end", ["\n", "\r", ""])
def test_records_are_alike_across_blocks(rows, monkeypatch, end):
    monkeypatch.setattr(xml, "BLOCK_BYTES", 10_000)
    record = f'<r xmlns="u" k="1"><!-- - --><?p?><a><b>é&lt;</b></a><c/><c d="2"/></r>{end}'
    row = {"k": "1", "a": {"b": "é<"}, "c": [None, {"d": "2"}]}
    assert rows(f"<all>{record * 5000}</all>") == [row] * 5000


def test_a_records_own_namespaces_hold_for_it_alone(rows):
    kinds = ['<r xmlns:p="u"><p:a>1</p:a></r>', '<r xmlns:p="v"><p:a>2</p:a></r>']
    found = rows(f'<all xmlns:p="v">{kinds[0] * 3000}<r><p:a>2</p:a></r>{kinds[1] * 3000}</all>')
    assert found == [{"a": "1", "p_a": None}] * 3000 + [{"a": None, "p_a": "2"}] * 3001


def test_an_unknown_encoding_names_the_file(rows):
    with pytest.raises(DataError, match=r"in\.xml: there is no encoding named nope"):
        rows('<?xml version="1.0" encoding="nope"?><all/>')


def test_records_inside_a_long_comment_or_cdata_are_no_records(rows):
    many = "<r><a>x</a></r>" * 9_000
    assert len(rows(f"<all>{many}<!--{many}--><![CDATA[{many}]]>{many}</all>")) == 18_000


def test_a_glob_merges_the_shapes_of_its_files(folder):
    Path("1.xml.gz").write_bytes(gzip.compress(b"<all><r><a>1</a></r></all>"))
    Path("2.xml").write_text("<all><r><b>2</b></r></all>")
    assert read("*.xml*") == [{"a": "1", "b": None}, {"a": None, "b": "2"}]


@pytest.mark.parametrize("encoding", ["utf-16", "iso-8859-1", "cp1252", "euc_jp", "utf-8-sig"])
def test_the_stated_encoding_is_used(rows, encoding):
    name = encoding.removesuffix("-sig")
    text = f'<?xml version="1.0" encoding="{name}"?><all><r><a>é</a></r></all>'
    assert rows(text.encode(encoding)) == [{"a": "é"}]


def test_bytes_that_do_not_decode_name_the_key(rows):
    text = "<all><r><a>é</a></r></all>".encode("cp1252")
    with pytest.raises(DataError, match=r"input\.encoding"):
        rows(text)
    assert rows(text, encoding="cp1252") == [{"a": "é"}]


def test_the_documents_own_entities_and_defaults_apply(rows):
    dtd = '<!DOCTYPE all [<!ENTITY co "Acme"><!ATTLIST r v CDATA "1">]>'
    found = rows(f"{dtd}<all>{'<r><a>&co;</a></r><r><a>b</a></r>' * 3000}</all>")
    assert found == [{"v": "1", "a": "Acme"}, {"v": "1", "a": "b"}] * 3000


def test_entities_may_hold_elements_and_line_breaks(rows):
    entities = """<!ENTITY two "a\nb"><!ENTITY m "<b k='&two;'>\n&two;</b>">"""
    dtd = f"<!DOCTYPE all [{entities}<!ATTLIST r id NMTOKENS #IMPLIED>]>"
    record = '<r id=" 1  2 " k="&two;">&m;</r>\n'
    row = {"id": "1 2", "k": "a b", "b": "\na\nb", "b_k": "a b"}
    assert rows(f"{dtd}<all>{record * 2}</all>", line_column="n") == [
        row | {"n": 3},
        row | {"n": 4},
    ]


def test_a_dtd_may_have_many_entities(rows):
    entities = "".join(f'<!ENTITY e{n} "v{n}">' for n in range(500))
    records = "".join(f"<r><a>&e{n};</a></r>" for n in range(500))
    found = rows(f"<!DOCTYPE all [{entities}]><all>{records}</all>")
    assert found == [{"a": f"v{n}"} for n in range(500)]


def test_long_and_many_names_are_told_apart(rows):
    names = [f"{'n' * size}{number}" for size in (1, 44, 70) for number in range(300)]
    record = "".join(f"<{name}>{name}</{name}>" for name in names)
    assert rows(f"<all><r>{record}</r></all>") == [dict(zip(names, names, strict=True))]


@pytest.mark.parametrize(
    "text",
    [
        '<!DOCTYPE all [<!ENTITY e SYSTEM "other.txt">]><all><r><a>&e;</a></r></all>',
        '<!DOCTYPE all SYSTEM "other.dtd"><all><r><a>&e;</a></r></all>',
        '<!DOCTYPE all SYSTEM "other.dtd"><all><r a="x&e;"/></all>',
    ],
)
def test_entities_never_reach_a_file(rows, text):
    Path("other.txt").write_text("private")
    Path("other.dtd").write_text('<!ENTITY e "private">')
    with pytest.raises(DataError, match="never fetched"):
        rows(text)


def test_entities_that_multiply_are_refused(rows):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    with pytest.raises(DataError, match=r"in\.xml, line 1"):
        rows(f'<!DOCTYPE all [<!ENTITY e0 "{"ha" * 50}">{entities}]><all><r>&e9;</r></all>')


@pytest.mark.parametrize(
    ("end", "message"),
    [
        ("<r><a>x", "line 9002: it is cut off"),
        ("", "line 9002: it is cut off"),
        ("<r><a>\x01</a></r>" + "<r><a>x</a></r>" * 9000 + "</all>", "line 9002: it is not well"),
        *(
            (f"<r><a>{text}</a></r>" + "<r><a>x</a></r>" * 9000 + "</all>", "9002: it is not well")
            for text in ("]]>", "&#0;", "&#x;", "\uffff", "&nbsp;", "<!-- -- -->")
        ),
        ("<r><a>a & b</a></r></all>", "line 9002: it is not well"),
        ("<r>" + "<a>" * 70, "nested more than 64 deep"),
    ],
    ids=lambda text: text[:20],
)
def test_a_broken_file_is_named_with_its_line(rows, monkeypatch, end, message):
    monkeypatch.setattr(xml, "BLOCK_BYTES", 30_000)
    text = "<all>\n" + "<r><a>x</a></r>\n" * 9000 + end
    with pytest.raises(DataError, match=rf"in\.xml.*{message}"):
        rows(text)
    assert len(rows(text, max_rows=9000)) == 9000


def test_a_record_past_the_size_limit_is_refused(rows, monkeypatch):
    monkeypatch.setattr(reading, "LARGEST_RECORD", 1 << 20)
    with pytest.raises(DataError, match="larger than 1 MB"):
        rows(f"<all><r><a>{'x' * 5_000_000}</a></r></all>")


@pytest.mark.parametrize("piece", ["QUJD\n", "&amp;é]]", "]", " "])
@pytest.mark.parametrize("around", ["{}", "<![CDATA[{}]]>"])
def test_text_outside_the_records_has_no_limit(rows, monkeypatch, piece, around):
    monkeypatch.setattr(reading, "LARGEST_RECORD", 1000)
    monkeypatch.setattr(xml, "BLOCK_BYTES", 301)
    text = f"<all><r>1</r><scan>{around.format(piece * 3000)}</scan><r>2</r></all>{' ' * 3000}"
    last = {"text": "2", "n": text.count("\n") + 1}
    assert rows(text, record="r", line_column="n") == [{"text": "1", "n": 1}, last]


def test_a_comment_past_the_size_limit_is_refused(rows, monkeypatch):
    monkeypatch.setattr(reading, "LARGEST_RECORD", 1000)
    monkeypatch.setattr(xml, "BLOCK_BYTES", 301)
    with pytest.raises(DataError, match="larger than"):
        rows(f"<all><r/> <!--{'x' * 5000}--></all>")


def test_a_slip_just_after_a_long_token_is_refused(rows):
    with pytest.raises(DataError, match="not well-formed"):
        rows(f'<all><r a="{"x" * 2_200_000}"/><r a="1"b="2"/></all>')


@pytest.mark.parametrize(
    "children",
    [
        "<Param/><Param/><Data><Obs/><Obs/></Data>",
        "<Data><Obs>1</Obs><Obs>2</Obs></Data><Param/>",
        '<Param n="a"/><Data n="b"><Unit>kg</Unit><Set>' + '<Obs v="1"/>' * 3 + "</Set></Data>",
    ],
)
def test_records_in_a_wrapper_beside_other_elements_name_the_key(rows, children):
    text = f"<r>{children}</r>"
    with pytest.raises(DataError, match=r"input\.record=Obs"):
        rows(text)
    assert len(rows(text, record="Obs")) == text.count("<Obs")
    assert len(rows(text, record="*/*")) == text.count("<Param") + 1


def test_a_rare_kind_of_record_may_hold_a_list(rows):
    text = '<all><van id="1"/><car id="2"><wheel n="1"/><wheel n="2"/></car></all>'
    assert [len(row["wheel"]) for row in rows(text)] == [0, 2]


def test_many_kinds_of_element_make_short_batches(folder, monkeypatch):
    monkeypatch.setattr(xml, "MOST_CELLS", 1000)
    records = (f'<r><e{n % 30}><a k="{n}"/><a k="x"/></e{n % 30}></r>' for n in range(100))
    Path("in.xml").write_text(f"<all>{''.join(records)}</all>")
    with slurp(XmlSlurper(filename=Path("in.xml").absolute())) as stream:
        batches = [batch.rows.to_dicts() for batch in stream]
    assert max(map(len, batches)) <= 1000 // 30
    found = [{k: v for k, v in row.items() if v} for rows in batches for row in rows]
    assert found == [{f"e{n % 30}": {"a": [{"k": str(n)}, {"k": "x"}]}} for n in range(100)]


def test_a_wrapper_taken_for_a_record_names_the_key(launch, monkeypatch):
    job = {"input.filename": "in.xml", "output.filename": "out.csv"}
    item = f"<item><a>{'x' * 1000}</a></item>"
    Path("in.xml").write_text(f"<all><items>{item * 3000}</items></all>")
    assert launch(job).notes == ["For a row for each item, set input.record=item"]
    monkeypatch.setattr(reading, "LARGEST_RECORD", 1 << 20)
    with pytest.raises(DataError, match=r"input\.record=item"):
        launch(job)


TEXTS = st.sampled_from(
    ["", " ", "x", "é\n>", "/>", "&amp;lt;", "&#10;&#xe9;", "<![CDATA[<a>]&amp;]]>", "<!--<a>-->"]
)
ATTRIBUTES = st.dictionaries(
    st.sampled_from(["a", "ab", "p:a", "xml:lang"]),
    st.sampled_from(['""', "'\"'", '"a\tb\n"', '"&#9;&lt;>"', '"/>"']),
    max_size=2,
).map(lambda pairs: "".join(f" {name}={value}" for name, value in pairs.items()))


def elements(names, content):
    return st.builds(
        lambda name, more, inside: (
            f"<{name}{more}>{inside}</{name}>\n" if inside else f"<{name}{more}/>"
        ),
        st.sampled_from(names),
        ATTRIBUTES,
        content,
    )


CONTENT = st.recursive(
    TEXTS,
    lambda inner: st.lists(
        elements(["a", "ab", "r", "p:a"], inner) | st.just("<!--<a/>-->"), max_size=4
    ).map("".join),
    max_leaves=10,
)


@settings(max_examples=40)
@given(st.lists(elements(["r"], CONTENT), min_size=1, max_size=4), st.integers(100, 1000))
def test_values_are_those_of_a_tree_wherever_blocks_end(folder, records, block):
    text = f'<all xmlns="d" xmlns:p="u">{"".join(records) * 2}</all>'
    Path("in.xml").write_text(text)
    expected = [sorted(values_in_tree(record)) for record in ElementTree.fromstring(text)]
    rows = outcome(block)
    assert [sorted(values_in({**row, "line": None, "element": None})) for row in rows] == expected


def values_in_tree(element):
    yield from (value for value in element.attrib.values() if value.strip())
    if "".join([element.text or "", *(child.tail or "" for child in element)]).strip():
        yield "".join(element.itertext())
    for child in element:
        yield from values_in_tree(child)


def values_in(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from values_in(each)
    elif value and value.strip():
        yield value


USUAL = '<r id="1"><a>x</a><b u="k">é&amp;</b><t><u>1</u></t><t><u k="2"/></t></r>\n'
SEAMS = [at + side for at, mark in enumerate(USUAL) if mark in '>"' for side in (0, 1)]
SLIPS = [*"<>&\"'/= x\r\t\0\x0b", "]]>", "&#13;", "&#xD800;", "&lt", "<!--->", "<![CDATA[ ]]>"]
SLIPS += [' id="2"', ' k="&#10;"', ' xmlns="n"', "<u/>", "<t/>", "<g>", "</r><r>", "</all><all>"]
SLIPS += [' q:k="1"', "<q:u/>", "<?xml ?>", "<!x>", "<!---->", "</t>", "<t>", "</all>"]


@settings(max_examples=80)
@given(st.sampled_from(SEAMS), st.sampled_from(SLIPS))
def test_a_slip_in_any_block_is_refused_as_expat_would(folder, at, slip):
    text = f"<all>{USUAL * 8}{USUAL[:at]}{slip}{USUAL[at:]}{USUAL * 8}</all>"
    Path("in.xml").write_bytes(text.encode())
    if line := line_of_error(text):
        assert outcome(300).startswith(f"in.xml, line {line}: ")
    else:
        assert outcome(300) == outcome(len(text) * 2)


def line_of_error(text):
    try:
        ElementTree.fromstring(text.encode())
    except ElementTree.ParseError as error:
        return error.position[0]
    return None


def outcome(block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xml, "BLOCK_BYTES", block)
        try:
            return read(line_column="line")
        except DataError as error:
            return str(error)
