import pytest

from marshal_crawl.extract.sitemaps import NotASitemap, read_sitemap

URLS = ["https://example.org/a", "https://example.org/b"]


def urlset(*urls):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return f'<?xml version="1.0"?>\n<urlset xmlns="urn:sitemap">{entries}</urlset>'


@pytest.mark.parametrize(
    "text",
    [
        urlset(*URLS) + "\nGenerated in 0.2 s",
        urlset(*URLS) + "<script>if (a < b) go()</script>\0",
        "<br />\n<b>Warning</b>: no such key\n" + urlset(*URLS),
        "Notice: no such key\n<!-- <urlset> -->" + urlset(*URLS),
        urlset(URLS[0]) + urlset(URLS[1]) + "<urlset/> done",
    ],
)
def test_text_around_a_sitemap_costs_no_url(text):
    assert read_sitemap(text.encode(), URLS[0]).pages == URLS


@pytest.mark.parametrize("text", [urlset(*URLS)[:-20], "<html><p>Not found</html>", "Not found"])
def test_half_a_sitemap_is_none(text):
    with pytest.raises(NotASitemap):
        read_sitemap(text.encode(), URLS[0])
