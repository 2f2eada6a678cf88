"""Fuzzers for the project's own parsers. Each checks one random input against an oracle.

The tests run a few hundred of each. For a longer run:

    python -m tests.fuzz.parsers dates 120
"""

import http.client
import io
import random
import re
import sys
import time
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from xml.sax.saxutils import escape, quoteattr

from babel import dates as babel_dates
from babel import numbers as babel_numbers
from lxml import etree

from marshal_crawl.download import lenient
from marshal_crawl.download.exchange import Exchange
from marshal_crawl.errors import BadInput
from marshal_crawl.extract import selectors
from marshal_crawl.extract.plain_paths import plain_path
from marshal_crawl.extract.tree import Tree
from marshal_crawl.extract.values.dates import read_date
from marshal_crawl.extract.values.errors import Ambiguous, Unreadable
from marshal_crawl.extract.values.languages import COMMON
from marshal_crawl.extract.values.numbers import read_number
from marshal_crawl.model.connection import split_connection
from marshal_crawl.schedule.crontab.markup import parse_markup

LANGUAGES = [*COMMON.split(), "de_CH", "en_IN", "en_US", "es_MX", "pt_PT", "ar_EG", "zh_Hant_HK"]


def soup(rng, pieces, most=8):
    return "".join(rng.choices(pieces, k=rng.randint(0, most)))


def mutated(rng, text, pieces):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(text))
        text = text[:at] + soup(rng, pieces, 2) + text[at + rng.randint(0, 2) :]
    return text


def value_of(read, *arguments):
    with suppress(Ambiguous, Unreadable):
        return read(*arguments)
    return None


def numbers(rng):
    """What Babel writes is read as the same number, or not at all."""
    locale = rng.choice(LANGUAGES)
    amount = Decimal(rng.randint(-(10 ** rng.randint(1, 12)), 10 ** rng.randint(1, 12))) / 100
    currency = rng.choice(["EUR", "USD", "BRL", "CHF", "PLN", "SEK", "INR", "RUB", "GBP", "ZAR"])
    style = rng.choice(["decimal", "standard", "accounting", "name", "short", "long"])
    options = {"locale": locale, "numbering_system": "default"}
    if style == "decimal":
        text = babel_numbers.format_decimal(amount, **options)
    elif style in ("short", "long"):
        amount = round(amount, -2)
        text = babel_numbers.format_compact_decimal(amount, format_type=style, **options)
    else:
        text = babel_numbers.format_currency(amount, currency, format_type=style, **options)
    mark = "," if babel_numbers.get_decimal_symbol(**options) == "," else "."
    found = value_of(read_number, " ".join(text.split()), rng.choice([None, mark]))
    # One or two letters, as in `5 m`, are taken for a unit. Swahili puts its multiplier first.
    if (
        style in ("short", "long")
        and locale != "sw"
        and not re.search(r"\d\s?[A-Za-z]{1,2}\.?$", text)
    ):
        assert found is None or abs(found - float(amount)) <= abs(amount) / 2, (locale, text, found)
    elif style not in ("short", "long"):
        assert found in (None, float(amount)), (locale, text, found)
    pieces = [*"0123456789.,-−()e '%€２٣²", "EUR", "k", "\0"]
    value_of(read_number, mutated(rng, text, pieces), rng.choice([None, ".", ","]))
    return found is not None or style in ("short", "long")


def dates(rng):
    """What Babel writes is read as the same day or instant, or not at all."""
    locale = rng.choice(LANGUAGES)
    zone = timezone(timedelta(minutes=rng.randint(-24, 28) * 30))
    moment = datetime(1970, 1, 1, tzinfo=zone) + timedelta(minutes=rng.randrange(50_000_000))
    text = babel_dates.format_date(moment, rng.choice(["full", "long", "medium"]), locale)
    expected = moment.date()
    if style := rng.choice([None, "short", "medium", "long", "full"]):
        if style in ("long", "full"):
            place = rng.choice(["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata"])
            moment = moment.astimezone(babel_dates.get_timezone(place))
            text = babel_dates.format_date(moment, "long", locale)
        clock = babel_dates.format_time(moment, style, tzinfo=moment.tzinfo, locale=locale)
        text = rng.choice([f"{text} {clock}", f"{text}, {clock}", f"{clock}, {text}"])
        expected = moment if style in ("long", "full") else moment.replace(tzinfo=None)
    found = value_of(read_date, " ".join(text.split()), None)
    if found:
        value = (date if len(found) == 10 else datetime).fromisoformat(found)
        assert str(value) == str(expected), (locale, text, found)
    pieces = [*"0123456789.,:-+/ TZ２٣²年時\0", " pm", " UTC", " May ", " noon"]
    pattern = rng.choice([None, None, "%d %B %Y", "%A, %d.%m.%y %I:%M %p %Z", "%Y-%m-%d %H:%M%z"])
    value_of(read_date, mutated(rng, text, pieces), pattern)
    return found is not None


def crontab(rng):
    """Sound XML is read as lxml reads it, and so is XML with slips that have one reading."""
    letters = [*"ab1 &<>\"'=;/?!-项é\n\t“”", "]]>", "&amp;", "<!--", "\xa0", "\u3000"]

    def element(depth):
        name = ["crontab", "thread", "step", "theme"][depth]
        value = soup(rng, letters, 4)
        attribute = rng.choice(["", f" name={quoteattr(value)}"])
        if depth == 3:
            text = soup(rng, letters)
            inner = (
                f"<![CDATA[{text}]]>" if "]]>" not in text and rng.random() < 0.2 else escape(text)
            )
            inners = (inner, inner)
        else:
            children = [element(depth + 1) for _ in range(rng.randint(0, 2))]
            gap = rng.choice(["", "\n  ", "<!-- a <b> -->", "<?note x?>"])
            inners = [gap.join(child[n] for child in children) for n in (0, 1)]
        start, end = (rng.choice([name, name.upper(), f" {name} "]) for _ in range(2))
        return (
            f"<{name}{attribute}>{inners[0]}</{name}>",
            f"<{start}{attribute}>{inners[1]}</{end}>",
        )

    def folded(attributes):
        return {name: value.split() for name, value in attributes.items()}

    def ours(node):
        return (
            node.name,
            folded(node.attributes),
            node.text,
            [ours(child) for child in node.children],
        )

    def theirs(node):
        text = "".join(node.xpath("text()")).strip()
        return node.tag, folded(node.attrib), text, [theirs(child) for child in node.xpath("*")]

    sound, slipped = element(0)
    expected = theirs(etree.fromstring(sound))
    for text in (sound, slipped):
        found = ours(parse_markup(text.encode()))
        assert found == expected, (text, found, expected)
    with suppress(BadInput):
        parse_markup(mutated(rng, slipped, [*letters, "\0", "<![CDATA[", "&#0;", "<?"]).encode())
    return True


def connection_strings(rng):
    """Any values come back from their quoted form, and no text raises anything but BadInput."""
    letters = [*'ab=; "\t\n\\é', '""', "url="]
    pairs = [("url", soup(rng, letters))]
    pairs += [(f"name{n}", soup(rng, letters)) for n in range(rng.randint(0, 3))]

    def spelt(value):
        is_plain = (
            value == value.strip() and ";" not in value and not value.startswith(('"', "url="))
        )
        pad = rng.choice(["", " "])
        return (
            pad
            + (value if is_plain and rng.random() < 0.5 else '"' + value.replace('"', '""') + '"')
            + pad
        )

    parts = [f"{name}={spelt(value)}" for name, value in pairs]
    parts[0] = parts[0].removeprefix(rng.choice(["", "url="]))
    text = rng.choice([";", "; ", ";;"]).join(parts) + rng.choice(["", ";"])
    assert split_connection(text) == pairs, text
    with suppress(BadInput):
        split_connection(mutated(rng, text, letters))
    return True


def plain_xpath(rng):
    """The shortcut by CSS finds what libxml2 finds."""
    tags = [
        "div",
        "p",
        "a",
        "li",
        "svg",
        "table",
        "td",
        "template",
        "x-y",
        "g",
        "html",
        "body",
    ]
    names, values = (
        ["class", "type", "href", "data-n", "id"],
        ["a", "A", "a b", "b-a", "é", " a", "/a.b"],
    )

    def markup(depth):
        tag = rng.choice(tags)
        attributes = "".join(f' {n}="{rng.choice([*values, ""])}"' for n in rng.sample(names, 2))
        inner = [markup(depth + 1) for _ in range(rng.randint(0, 3) * (depth < 3))]
        texts = [rng.choice(["", " ", f"t{rng.randrange(99)}"]) for _ in range(4)]
        content = "".join(text + child for text, child in zip(texts, [*inner, ""], strict=False))
        return f"<{tag}{attributes}>{content}</{tag}>"

    def test():
        name, value = rng.choice(names), rng.choice(values)
        forms = ["", "", "[@{}]", "[@{}='{}']", "[contains(@{}, '{}')]", '[starts-with(@{},"{}")]']
        return rng.choice(forms).format(name, value)

    tree = Tree((rng.choice(["", "<!doctype html>"]) + markup(0) + markup(0)).encode())
    context = rng.choice(tree.root.css("*"))
    for _ in range(10):
        steps = [rng.choice([*tags, "*", "*", "*"]) + test() for _ in range(rng.randint(1, 2))]
        ending = rng.choice(["", "/text()", f"/@{rng.choice(names)}"])
        xpath = rng.choice(["//", ".//"]) + rng.choice(["/", "//"]).join(steps) + ending
        if path := plain_path(xpath):
            ours, theirs = (
                [each if isinstance(each, str) else each.mem_id for each in select(tree, context)]
                for select in (selectors._plain(path), selectors._xpath(xpath))
            )
            assert ours == theirs, (xpath, tree.root.html, context.tag)
    return True


def lenient_headers(rng):
    """An answer is read as http.client reads it, also among lines that browsers pass over."""
    body = soup(rng, ["a", "\r\n", "0", "HTTP/1.1 200 OK\r\n\r\n"]).encode()
    framing, wire = rng.choice(
        [
            ([], body),
            ([f"Content-Length: {len(body)}"], body + b"extra"),
            (
                ["Transfer-Encoding: chunked"],
                (b"%x\r\n%s\r\n" % (len(body), body)) * bool(body) + b"0\r\n\r\n",
            ),
        ]
    )
    headers = [f"X-{n}:{soup(rng, [*'a :;é', 'HTTP/', chr(9)])}" for n in range(rng.randint(0, 3))]
    headers += framing
    rng.shuffle(headers)
    status, end = (
        f"HTTP/1.1 {rng.choice([200, 404, 500])} Some words",
        rng.choice(["\r\n", "\n"]),
    )
    interim = rng.choice(["", f"HTTP/1.1 100 Continue{end}{end}"])
    sound = (interim + end.join([status, *headers, "", ""])).encode("latin-1") + wire
    headers.insert(rng.randint(0, len(headers)), rng.choice(["no colon", "\0"]))
    headers = [h.replace(":", rng.choice([":", " :"]), 1) for h in headers]
    untidy = (rng.choice(["", end]) + interim + end.join([status, *headers, "", ""])).encode(
        "latin-1"
    ) + wire

    def ours(data):
        reader = lenient._Reader(io.BytesIO(data))
        head = lenient._read_head(reader)
        exchange = Exchange("http://example.org/", [], (), "", 1, 10_000)
        answer = exchange.answer(head, lenient._read_body(head, reader, 10_000), 0)
        return answer.status, answer.headers, b"".join(answer.body.chunks())

    response = http.client.HTTPResponse(lenient._Head(sound))
    response.begin()
    expected = (
        response.status,
        [(k, v.strip(" \t")) for k, v in response.getheaders()],
        response.read(),
    )
    for data in (sound, untidy):
        assert ours(data) == expected, (data, ours(data), expected)
    with suppress(http.client.HTTPException, ValueError):
        ours(
            mutated(
                rng, sound.decode("latin-1"), [*"\r\n\0 :-9f\xff", "99999999999999999999"]
            ).encode("latin-1")
        )
    return True


FUZZERS = [numbers, dates, crontab, connection_strings, plain_xpath, lenient_headers]


def main(name, seconds):
    [fuzzer] = [each for each in FUZZERS if each.__name__ == name]
    count = read = faults = 0
    while time.process_time() < float(seconds):
        count += 1
        try:
            read += fuzzer(random.Random(count))
        except Exception as error:
            faults += 1
            print(f"seed {count}: {error!r:.600}".partition("\n")[0])
    print(f"{count:,} inputs, {read:,} read, {faults:,} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
