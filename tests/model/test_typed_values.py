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
        ("1e-999", None, Unreadable),
        ("10³", None, Unreadable),
        ("5 millones", None, Unreadable),
        ("EUR 5m", None, Unreadable),
        ("77 хиляди", None, Unreadable),
        ("4B", None, Unreadable),
        ("12 reviews", None, 12),
        ("(48,79 $ US)", None, -48.79),
        ("50 m²", None, 50),
        ("$12 m²", None, 12),
        ("5 m × wide", None, 5),
        (".5,123", None, Unreadable),
        ("3만", None, Unreadable),
        ("１，９８０円", None, 1980),
        ("1,980円", None, 1980),
        ("－１２．５", None, -12.5),
        ("١٬٢٣٤٫٥", None, 1234.5),
        ("रु.500", None, 500),
        (",5", None, 0.5),
    ],
)
def test_numbers(text, decimal, expected):
    assert outcome(read_number, text, decimal) == expected


SIGNS = {
    -12.5: "-EUR 12.50|-R$ 12.50|(12.50)|12.50-|($12.50)|$(12.50)|(12,50 €)|EUR -12.50|CHF-12.50"
    "|12,50- €|12,50 €-|-kr 12,50|− 12.5|Total: -US$12.50|(-12.5)|\u200e-\u200e12.5|–12.5",
    12.5: "+12.5|e-book 12.50|12.50 - sold out|12.5-inch|(12.5 km)|(+12.50)|Mill - No. 12.5",
    12: "12,-|CHF 12.–|Reviews (12)|(12 reviews)|12-pack",
    Unreadable: "(12)|(4.5)|12-|- 12.50|Mill - $12.50|Loss (12.50)|12.50 CR|▲12.5|minus 12|±12"
    "|12.50 -|-abc 12|--12|(12.5%)|—12",
}


@pytest.mark.parametrize(
    ("text", "expected"), [(text, v) for v, texts in SIGNS.items() for text in texts.split("|")]
)
def test_a_sign_is_read_or_the_number_is_not(text, expected):
    assert outcome(read_number, text, None) == expected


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
        ("10:30 - 3 April 2025", None, "2025-04-03T10:30:00"),
        ("2025-04-03 10:00-12:00", None, "2025-04-03T10:00:00"),
        ("2025-04-03 10:00:00-05:00", None, "2025-04-03T10:00:00-05:00"),
        ("2025-04-03 10:00 +0200", None, "2025-04-03T10:00:00+02:00"),
        ("2025-04-03 10:00:00 UTC", None, "2025-04-03T10:00:00+00:00"),
        ("3 April 2025 at 5pm", None, "2025-04-03T17:00:00"),
        ("3 April 2025, 5.30 p.m.", None, "2025-04-03T17:30:00"),
        ("3 April 2025 5:00 - 7:00 pm", None, Unreadable),
        ("3 April 2025, 12 amendments", None, "2025-04-03"),
        ("2025年4月3日 15時30分", None, "2025-04-03T15:30:00"),
        ("3 March 2025 16:05 UTC", None, "2025-03-03T16:05:00+00:00"),
        ("3 March 2025 16:05 CEST", None, "2025-03-03T16:05:00+02:00"),
        ("3 March 2025, 4:05 p.m. ET", None, "2025-03-03T16:05:00-05:00"),
        ("3 March 2025 16:05 (GMT+5:30)", None, "2025-03-03T16:05:00+05:30"),
        ("3 July 2025 16:05 Europe/Berlin", None, "2025-07-03T16:05:00+02:00"),
        ("16:05, 3 March 2025 (UTC)", None, "2025-03-03T16:05:00+00:00"),
        ("3 March 2025 10:00-12:00 CET", None, "2025-03-03T10:00:00+01:00"),
        ("Mon Mar 3 16:05:00 PST 2025", None, "2025-03-03T16:05:00-08:00"),
        ("03/Mar/2025:16:05:00 -0700", None, "2025-03-03T16:05:00-07:00"),
        ("2025-03-03T16:05:00.250+01", None, "2025-03-03T16:05:00.250000+01:00"),
        ("北京时间2025年3月3日下午4点05分", None, "2025-03-03T16:05:00+08:00"),
        ("发布时间：2025-03-03 16:05 来源", None, "2025-03-03T16:05:00"),
        ("3 March 2025 16:05 by Ann", None, "2025-03-03T16:05:00"),
        ("3 March 2025 16:05 CST", None, Unreadable),
        ("3 March 2025 16:05 Moscow time", None, Unreadable),
        ("3 mars 2025 à 16h05, heure de Paris", None, Unreadable),
        ("4:05 PM, March 3, 2025", None, "2025-03-03T16:05:00"),
        ("March 3, 2025 at noon", None, "2025-03-03T12:00:00"),
        ("March 3, 2025 at 8:30 in the evening", None, "2025-03-03T20:30:00"),
        ("March 3, 2025 at midnight", None, Unreadable),
        ("3 March 2025 24:00", None, "2025-03-04T00:00:00"),
        ("3 March 2025 25:61", None, Unreadable),
        ("3 March 2025, 9:00, updated 11:30", None, Unreadable),
        ("um 12:05 am 3. März 2025", None, "2025-03-03T12:05:00"),
        ("3. März 2025, 16.05 Uhr MEZ", None, "2025-03-03T16:05:00+01:00"),
        ("1er fevrier 2025 à 16h", None, "2025-02-01T16:00:00"),
        ("2025년 3월 3일 오후 4시 5분", None, "2025-03-03T16:05:00"),
        ("7. Oktober 2025", None, "2025-10-07"),
        ("7. Oktober 2025", "%d. %B %Y", "2025-10-07"),
        ("martes, 7 de octubre de 2025", "%A, %d de %B de %Y", "2025-10-07"),
        ("7 févr. 2025", "%d %b %Y", "2025-02-07"),
        ("7 Oct 2025 16:05 CEST", "%d %b %Y %H:%M %Z", "2025-10-07T16:05:00+02:00"),
        ("2025-10-07T16:05Z", "%Y-%m-%dT%H:%MZ", "2025-10-07T16:05:00+00:00"),
        ("07/10/2025 4:05 PM", "%d/%m/%Y %H:%M %p", "2025-10-07T16:05:00"),
        ("２０２５１００７", "%Y%m%d", "2025-10-07"),
        ("7 October", "%d %B", Unreadable),
        ("7 listopada 2025", None, "2025-11-07"),
        ("7. listopada 2025.", None, "2025-10-07"),
        ("7. listopada 2025", None, Unreadable),
        ("du 3 au 5 avril 2025", None, Unreadable),
        ("2025年4月3日～5日", None, Unreadable),
        ("3 April 2025 - 12 comments", None, "2025-04-03"),
        ("7 ตุลาคม 2568", None, "2025-10-07"),
        ("平成31年4月30日", None, Unreadable),
        ("15 March 1044 BC", None, Unreadable),
        ("00.53, Jumat, 11 Mei 2057", None, "2057-05-11T00:53:00"),
        ("3. října 2046 6:31 SELČ", None, Unreadable),
        ("às 4:05 em 3 de março de 2025", None, "2025-03-03T04:05:00"),
        ("3 March 2025 4:05pm est", None, "2025-03-03T16:05:00-05:00"),
        ("3 March 2025 16:05 West Hall", None, "2025-03-03T16:05:00"),
        ("3 March 2025 16:05 local time", None, "2025-03-03T16:05:00"),
        ("3 March 2025, 1605 hrs", None, Unreadable),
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
