import resource

import pytest

from tests.support.commands import wait_until
from tests.support.site import html

THREADS = 40


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))


@pytest.mark.parametrize("flags", [(), ("--once",)])
def test_threads_that_are_due_at_once_take_turns(product, serve, flags):
    site = serve({"*": html("Page")})
    step = '<step name="harvest"><connection>{}</connection></step>'
    threads = (
        f'<thread name="t{n}">{step.format(site.url(f"/{n}"))}</thread>' for n in range(THREADS)
    )
    (product.folder / "crontab.xml").write_text(f"<crontab>{''.join(threads)}</crontab>")
    log = product.folder / "log"
    with log.open("w") as file:
        product.start("schedule", *flags, preexec_fn=few_files, stderr=file)
    wait_until(lambda: log.read_text().count(" done.") == THREADS or "failed" in log.read_text())
    assert "failed" not in log.read_text()
