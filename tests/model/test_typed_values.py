from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marshal_crawl.extract.values.dates import read_date
from marshal_crawl.extract.values.errors import Ambiguous, Unreadable
from marshal_crawl.extract.values.numbers import read_number


def outcome(read, *arguments):
    try:
        return read(*arguments)
    except (Ambiguous, Unreadable) as error:
        return type(error)


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("EUR 1,250.50", None, 1250.5),
        ("1.250,50 €", None, 1250.5),
        ("1 200,500", None, 1200.5),
        ("1'200", None, 1200),
        ("1,23,456", None, 123456),
        ("1.200.000", None, 1200000),
        ("0.125", None, 0.125),
        (".5", None, 0.5),
        ("No.5.", None, 5),
        ("−3,5 °C", None, -3.5),
        ("-$5", None, -5),
        ("A-5", None, 5),
        ("50 m2", None, 50),
        ("１２０円", None, 120),
        ("1e3", None, 1000),
        ("1.200", ",", 1200),
        ("1.200", ".", 1.2),
        ("1.200", None, Ambiguous),
        ("1,200", None, Ambiguous),
        ("1.5", ",", Unreadable),
        ("1.2.3", None, Unreadable),
        ("100-200", None, Unreadable),
        ("1.5k", None, Unreadable),
        ("3万", None, Unreadable),
        ("£5m", None, Unreadable),
        ("$1.2B", None, Unreadable),
        ("2 lakh", None, Unreadable),
        ("3 Tsd.", None, Unreadable),
        ("5m", None, 5),
        ("1½", None, Unreadable),
        ("0.125", ",", Unreadable),
        ("free", None, Unreadable),
        ("9007199254740993", None, Unreadable),
    ],
)
def test_numbers(text, decimal, expected):
    assert outcome(read_number, text, decimal) == expected


@pytest.mark.parametrize(
    ("text", "pattern", "expected"),
    [
        ("03/04/25", "%d/%m/%y", "2025-04-03"),
        ("03.04.2025 9:05", "%d.%m.%Y %H:%M", "2025-04-03T09:05:00"),
        ("Posted 2025-04-03.", None, "2025-04-03"),
        ("2025-04-03T09:05:00Z", None, "2025-04-03T09:05:00+00:00"),
        ("Thu, 03 Apr 2025 09:05:00 GMT", None, "2025-04-03T09:05:00+00:00"),
        ("2025年4月3日 9:05", None, "2025-04-03T09:05:00"),
        ("April 3rd, 2025 at 9:05 pm", None, "2025-04-03T21:05:00"),
        ("3 Apr 2025", None, "2025-04-03"),
        ("25/03/2025", None, "2025-03-25"),
        ("04/04/2025", None, "2025-04-04"),
        ("03/04/25", None, Ambiguous),
        ("03.04.2025", None, Ambiguous),
        ("2025-02-30", None, Unreadable),
        ("2025-04-03 to 2025-04-09", None, Unreadable),
        ("3-5 April 2025", None, Unreadable),
        ("30 March – 2 April 2025", None, Unreadable),
        ("March 30th to April 2, 2025", None, Unreadable),
        ("10:30 - 3 April 2025", None, "2025-04-03"),
        ("2025-04-03 10:00-12:00", None, "2025-04-03T10:00:00"),
        ("2025-04-03 10:00:00-05:00", None, "2025-04-03T10:00:00-05:00"),
        ("2025-04-03 10:00 +0200", None, "2025-04-03T10:00:00+02:00"),
        ("2025-04-03 10:00:00 UTC", None, "2025-04-03T10:00:00+00:00"),
        ("3 April 2025 at 5pm", None, "2025-04-03T17:00:00"),
        ("3 April 2025, 5.30 p.m.", None, "2025-04-03T17:30:00"),
        ("3 April 2025 5:00 - 7:00 pm", None, "2025-04-03"),
        ("3 April 2025, 12 amendments", None, "2025-04-03"),
        ("2025年4月3日 15時30分", None, "2025-04-03T15:30:00"),
        ("yesterday", None, Unreadable),
        ("2025-04-03", "%d.%m.%Y", Unreadable),
    ],
)
def test_dates(text, pattern, expected):
    assert outcome(read_date, text, pattern) == expected


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_in_any_style(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert read_number(text, None) == read_number(text, marks[1]) == cents / 100


@given(st.text("0123456789.,-/: 'e２", max_size=14), st.sampled_from([None, ".", ","]))
def test_no_text_raises_anything_else(text, decimal):
    with suppress(Ambiguous, Unreadable):
        assert isinstance(read_number(text, decimal), int | float)
    with suppress(Ambiguous, Unreadable):
        assert read_date(text, None)[4] == "-"
