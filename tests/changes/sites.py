import hashlib

from tests.support.site import Reply


def validated(pages, type="text/html"):
    """Routes that answer 304 to their own ETag, and mark the requests that got a body."""

    def route(body):
        tag = f'"{hashlib.md5(body.encode()).hexdigest()}"'

        def answer(request):
            request.was_sent = request.headers["If-None-Match"] != tag
            if request.was_sent:
                return Reply(body, headers={"ETag": tag}, type=type)
            return Reply(status=304, headers={"ETag": tag, "Content-Length": len(body)}, type=None)

        return answer

    return {path: route(body) for path, body in pages.items()}


def changes(product, site, *arguments):
    rows = product.run("changes", "--site", site.url(), *arguments).rows
    found = {row["Url"].removeprefix(site.origin): row["change"] for row in rows}
    assert len(found) == len(rows)
    return found
