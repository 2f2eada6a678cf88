import pytest

from marshal_crawl.errors import BadInput
from marshal_crawl.themes.clue_urls import gather_urls

URLS = ["https://example.org/a?x=1,2", "https://example.org/b"]


def urls_in(tmp_path, table):
    (tmp_path / "list.csv").write_text(table.format(*URLS), encoding="utf-8")
    return gather_urls([], [str(tmp_path / "list.csv")])


@pytest.mark.parametrize(
    "table",
    [
        '\ufeffTitle,Url\r\n"A\nB","{}"\r\n,\r\nC,{}\r\n',
        "url;\n{};\n{};\n",
        "Link\tNote\n{}\ta\n{}\tb",
    ],
)
def test_a_table_gives_its_column_of_urls(tmp_path, table):
    assert urls_in(tmp_path, table) == URLS


@pytest.mark.parametrize("table", ['Url,Link\n"{}",{}\n', "Url,Title\n{},A\n{},B\n"])
def test_a_table_with_two_readings_is_refused(tmp_path, table):
    with pytest.raises(BadInput, match="one column named Url"):
        urls_in(tmp_path, table)
