import itertools
import re
import time
import timeit
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nonstick.protocol.errors import DefinitionError
from nonstick.protocol.uri_templates import TemplateIndex, UriTemplate

RESERVED = ":/?#[]@!$&'()*+,;="
# RFC 6570, appendix A: first, separator, named, what follows the name of an empty value, safe.
OPERATORS = {
    "": ("", ",", False, "", ""),
    "+": ("", ",", False, "", RESERVED),
    "#": ("#", ",", False, "", RESERVED),
    ".": (".", ".", False, "", ""),
    "/": ("/", "/", False, "", ""),
    ";": (";", ";", True, "", ""),
    "?": ("?", "&", True, "=", ""),
    "&": ("&", "&", True, "=", ""),
}


def expand(template, values):
    def expression(found):
        first, separator, named, if_empty, safe = OPERATORS[found[1]]
        parts = []
        for spec in found[2].split(","):
            name, _, length = spec.rstrip("*").partition(":")
            value = values.get(name, [])
            for item in [value[: int(length or len(value))]] if isinstance(value, str) else value:
                text = quote(item, safe=safe)
                parts.append((f"{name}={text}" if text else name + if_empty) if named else text)
        return first + separator.join(parts) if parts else ""

    return re.sub(r"\{([+#./;?&]?)([^}]*)\}", expression, quote(template, safe=RESERVED + "{}"))


def index_of(texts):
    index = TemplateIndex()
    for text in texts:
        index.add(UriTemplate(text), text)
    return index


def text_without(excluded=""):
    awkward = st.sampled_from([c for c in RESERVED + "%.-_~ ab2é" if c not in excluded])
    return st.text(awkward | st.characters(codec="utf-8", exclude_characters=excluded), max_size=6)


def values_of(optional=None, **required):
    return st.fixed_dictionaries(required, optional=optional)


ANY = text_without()
LIST = st.lists(ANY, min_size=1, max_size=3)
# Reserved expansion lets "%41" through, so it cannot be told from "A".
RAW = text_without("%")
ROUND_TRIPS = {
    "x://{a}": values_of(a=ANY),
    "x://café/{a}/b/{b}.txt": values_of(a=ANY, b=ANY),
    "x://{a,b}:{c}@{d}": values_of(a=ANY, b=ANY, c=ANY, d=ANY),
    "x://{a}.{b}": values_of(a=ANY, b=text_without(".")),
    "x://{a}/{+b}/end/{c}": values_of(a=ANY, b=RAW, c=ANY),
    "x://{a}/{b*}": values_of(a=ANY, b=ANY),
    "x://{a:2}/{a}": values_of(a=ANY),
    "x://r{/a,b}": values_of(a=ANY, optional={"b": ANY}) | st.just({}),
    "x://r{/a*}/end": values_of({"a": LIST}),
    "x://r{/a*,b}": values_of(a=LIST, b=ANY),
    "x://r{.a}": values_of({"a": ANY}),
    "x://r{.a*}": values_of({"a": st.lists(text_without("."), min_size=1)}),
    "x://{a}{;b,bc,d*}/{e}{;f}": values_of(
        {"b": ANY, "bc": ANY, "d": LIST, "f": ANY}, a=ANY, e=ANY
    ),
    "x://{a}{?b,c*}{&d}{#e}": values_of({"b": ANY, "c": LIST, "d": ANY, "e": RAW}, a=ANY),
    "x://{+a}{?b}": values_of({"b": ANY}, a=text_without("%?&")),
    "x://{a}{.b}{;c}": values_of({"b": text_without("."), "c": ANY}, a=text_without(".")),
    "x://r#{/a,b}": values_of(a=ANY, optional={"b": ANY}) | st.just({}),
    "x://r?kind=1&a={a}{&b}#at-{c}": values_of({"b": ANY}, a=ANY, c=ANY),
}


@pytest.mark.parametrize("text", ROUND_TRIPS)
@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(data=st.data())
def test_an_expansion_reads_back(text, data):
    values = data.draw(ROUND_TRIPS[text])
    uri = expand(text, values)
    assert UriTemplate(text).match(uri) == values
    assert index_of([text]).find(uri) == (text, values)


@pytest.mark.parametrize(
    ("text", "uri", "values"),
    [
        ("x://{path*}", "x://a/b%20c/d.txt", {"path": "a/b c/d.txt"}),
        ("x://{name}.{type}", "x://a.tar.gz", {"name": "a.tar", "type": "gz"}),
        ("x://{name}{.type}", "x://a.tar.gz", {"name": "a.tar", "type": "gz"}),
        ("x://{a}-{+b}", "x://1-2-3/4", {"a": "1", "b": "2-3/4"}),
        ("x://s{?a,b}", "x://s?b=1+2&a=", {"a": "", "b": "1+2"}),
        ("x://s{?api-version}", "x://s?api-version=2", {"api-version": "2"}),
        ("x://s?a={a}&b={b}", "x://s?b=2&a=1", {"a": "1", "b": "2"}),
        ("x://{a}{?b}", "x://R&D", {"a": "R&D"}),
        ("x://café/{a}", "x://café/é 1", {"a": "é 1"}),
        ("x://{a}", "x://100%", {"a": "100%"}),
        ("x://{a}", "x://%2541", {"a": "%41"}),
        ("x://{a:2}", "x://%C3%A9b", {"a": "éb"}),
        ("x://{a:2}", "x://abc", None),
        ("x://{a:1}/{a}", "x://b/abc", None),
        ("x://{a}", "x://a/b", None),
        ("x://{a}", "x://a?b", None),
        ("x://{a}", "x://a#b", None),
        ("x://{a}", "y://a", None),
        ("x://{a}", "x://%FF", None),
        ("x://{a}", "x://\ud800", None),
        ("x://a{b}a", "x://a", None),
        ("x://r{/a}", "x://r/1/2", None),
        ("x://r{;a}", "x://r;ab=1", None),
        ("x://s{?a}", "x://s?b=1", None),
        ("x://s{?a}", "x://s?a=1&a=2", None),
        ("x://s{?a}", "x://s?a=1#b", None),
        ("x://s?a={a}", "x://s", None),
        ("x://s?kind=1{&a}", "x://s?kind=2", None),
        ("x://s#{a}", "x://s", None),
    ],
)
def test_match(text, uri, values):
    assert UriTemplate(text).match(uri) == values
    assert index_of([text]).find(uri) == (None if values is None else (text, values))


def test_variables_and_which_are_optional():
    template = UriTemplate("x://{a:1}/{a}/{+b}{.c}?d={d}{&e,a}{#f}")
    assert template.variables == ("a", "b", "c", "d", "e", "f")
    assert template.optional == {"c", "e", "f"}


@pytest.mark.parametrize(
    "text",
    [
        *["{a", "a}", "{{a}}", "{}", "{+}", "{a,}", "{=a}", "{a b}", "{a:0}", "{a:10000}"],
        *["{a:1*}", "{a}{b}", "{a}{+b}", "{/a}{b}", "{+a}/{+b}", "{a*}{/b*}", "{#a,b}", "{&a}"],
        *["{?a}/b", "{?a}{?b}", "{?a,a}", "?{a}=1", "{#a}{?b}", "{/a,b,c,d,e,f,g,h,i}"],
        *["{#a}/b", "{#a}{/b}", "#{#a}", "#{a}#b"],
    ],
)
def test_a_malformed_or_ambiguous_template_is_refused(text):
    with pytest.raises(DefinitionError, match=re.escape(repr("x://" + text))):
        UriTemplate("x://" + text)


@pytest.mark.parametrize("unit", ["-", ".", "/", "-.", ";a", "&a=", "%"])
def test_hostile_input_takes_linear_time(unit):
    texts = ["x://{a}-{b}-{c}.{d}!", "x://{a}-{+b}.{c}/{d}!", "x://{;a*,b}{.c}", "x://{?a*}"]
    index = index_of(texts)
    started = time.process_time()
    for ending in ("", "/!", "?/"):
        index.find("x://" + unit * 200_000 + ending)
    assert time.process_time() - started < 5


@pytest.mark.parametrize(
    ("uri", "best_first"),
    [
        ("x://u/a.md", ["x://u/a.md", "x://u/{a}.md", "x://u/{a}", "x://{a}/{b}", "x://{a*}"]),
        ("x://u/1", ["x://u/{a:2}", "x://u/{a}", "x://u/{a}{?b}", "x://u/{+a}"]),
        ("x://s?k=1", ["x://s?k=1{&a}", "x://s?k={k}", "x://s{?k}", "x://{+a}"]),
    ],
)
def test_the_most_specific_template_wins_in_any_order(uri, best_first):
    for order in itertools.permutations(best_first):
        index = index_of(order)
        for text in best_first:
            assert index.find(uri)[0] == text
            index.remove(text)
        assert index.find(uri) is None


def test_adding_the_same_text_replaces_it():
    index = index_of(["x://{a}"])
    assert index.find("x://1") == ("x://{a}", {"a": "1"})
    index.add(UriTemplate("x://{a}"), "new")
    assert index.find("x://1") == ("new", {"a": "1"})


@pytest.mark.parametrize(
    "shape", ["x://partN/{a}", "x://{a}/partN", "x://{a}.partN", "x://N-{a}", "x://{+a}/partN"]
)
def test_find_does_not_scan_the_templates(shape):
    def cost(count):
        index = index_of(shape.replace("N", str(number)) for number in range(count))
        text = shape.replace("N", str(count - 1))
        uri = expand(text, {"a": "v"})
        assert index.find(uri) == (text, {"a": "v"})
        return min(timeit.repeat(lambda: index.find(uri), number=100, repeat=30))

    # A scan would cost 100 times as much. The margin is for busy machines.
    assert cost(1000) < 4 * cost(10)
