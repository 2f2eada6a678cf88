"""Name what a page fetched in the browser, so that it can be stored among the assets.

The request stands in the URL's fragment. A server may give a script another answer than it gives
us, so no page and no table's row may find that answer under the URL itself.
"""

from typing import NamedTuple
from urllib.parse import parse_qs, urlencode

_MARK = "#browser&"


class PartRequest(NamedTuple):
    url: str
    method: str = "GET"
    content_type: str = ""
    body: bytes = b""

    @property
    def asset_url(self) -> str:
        fields = {"method": self.method, "type": self.content_type, "body": self.body}
        return self.url + _MARK + urlencode({k: v for k, v in fields.items() if v})


def request_in(asset_url: str) -> PartRequest | None:
    """Return the request that an asset answers, if the browser made it."""
    url, mark, query = asset_url.partition(_MARK)
    if not mark:
        return None
    fields = {name: values[0] for name, values in parse_qs(query, encoding="latin-1").items()}
    body = fields.get("body", "").encode("latin-1")
    return PartRequest(url, fields["method"], fields.get("type", ""), body)
