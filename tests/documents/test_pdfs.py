"""The text of PDFs in `documents`, search and `changes`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from marshal_crawl.extract.pdf import UnreadablePdf, read_pdf
from tests.support.pdfs import DAMAGED, ENCRYPTED, SCANNED, pdf
from tests.support.site import html

BAD = {"/scan.pdf": SCANNED, "/locked.pdf": ENCRYPTED, "/cut.pdf": DAMAGED}


def test_threads_get_their_own_text_even_after_a_file_has_ended_the_reader():
    slow = pdf(*["word " * 200] * 300).body
    with pytest.raises(UnreadablePdf, match="PDF_SECONDS"):
        read_pdf(slow, seconds=0.0001)
    texts = [f"Café {number}" for number in range(12)]
    with ThreadPoolExecutor(4) as threads:
        read = threads.map(read_pdf, [pdf(text).body for text in texts])
    assert [each.text for each in read] == texts


def test_search_and_changes_read_stored_pdfs(serve, product):
    files = {"/fees": pdf("Fees\nA zeppelin costs 5"), "/map": pdf("Map"), **BAD}
    site = serve({"/": html("Home", *files), **files})
    product.harvest(site.url())
    found = product.run("search", "zeppelin")
    assert [row["url"] for row in found.rows] == [site.url("/fees")]
    for cause in ("scanned", "encrypted", "damaged"):
        assert cause in found.stderr
    site.routes |= {"/fees": pdf("Fees\nA zeppelin costs 6"), "/map": pdf("Map", made="2021")}
    product.harvest(site.url())
    [change] = product.run("changes", "--site", site.url()).rows
    assert change["Url"] == site.url("/fees") and "+A zeppelin costs 6" in change["diff"]


def test_a_pdf_is_a_document_and_a_bad_one_costs_only_itself(serve, product):
    files = {
        **BAD,
        "/report.pdf": pdf("An air-\nship\nflies", "Page two", title="Report"),
        "/download.php": pdf("Untitled", type="text/html"),
    }
    site = serve({"/": html("Home", *files), **files})
    result = product.run("documents", site.url())
    assert [(row["Title"], row["Content"]) for row in result.rows[1:]] == [
        ("Report", "An airship\nflies\nPage two"),
        (None, "Untitled"),
    ]
    assert "unreadable_pdf 3" in result.stderr and "for one, gives no text" in result.stderr
