import pytest

from marshal_crawl.errors import BadInput
from marshal_crawl.schedule.crontab.markup import parse_markup


def name_in(name, declared, saved):
    text = f'<?xml version="1.0" encoding="{declared}"?>\n<to>{name}</to>'
    return parse_markup(text.encode(saved)).text


@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig", "utf-16", None])
@pytest.mark.parametrize(
    ("name", "declared"),
    [("项目.csv", "GB2312"), ("表.csv", "Shift_JIS"), ("café.csv", "ISO-8859-1"), ("a", "GBK")],
)
def test_a_file_saved_as_unicode_may_still_name_its_old_encoding(name, declared, saved):
    assert name_in(name, declared, saved or declared) == name


@pytest.mark.parametrize(("name", "saved"), [("图片", "gb2312"), ("café", "utf-8")])
def test_bytes_with_two_readings_are_refused(name, saved):
    with pytest.raises(BadInput, match="reads both as UTF-8 and"):
        name_in(name, "GB2312", saved)
