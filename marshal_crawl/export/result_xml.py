"""Write result files: one XML file for each page of a clue."""

from typing import Any
from xml.sax.saxutils import escape, quoteattr

from marshal_crawl.export.formats import xml_cell
from marshal_crawl.model.times import local_iso
from marshal_crawl.store.themes.result_pages import Item, ResultPage

FILES_FOLDER = "files"


def result_name(page: ResultPage) -> str:
    return f"{page.theme}_{page.clue_id}_{page.number}.xml"


def result_xml(page: ResultPage) -> bytes:
    head = {
        "clueid": page.clue_id,
        "fullpath": page.clue_url,
        "realpath": page.real_url,
        "theme": page.theme,
        "createdate": local_iso(page.fetched_at),
        "pageno": page.number,
    }
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        "<extraction>",
        *(_element(name, value) for name, value in head.items()),
        "<records>",
        *map(_item, page.items),
        "</records>",
        "</extraction>\n",
    ]
    return "\n".join(lines).encode()


def file_path(file: dict[str, str]) -> str:
    """Return where an attachment lies beside the result files. Equal names do not collide."""
    return f"{FILES_FOLDER}/{file['digest'][:16]}-{file['name']}"


def _item(item: Item) -> str:
    gone = ' gone="true"' if item.gone else ""
    fields = "".join(_element(name, value) for name, value in item.fields.items())
    return f'<item key="{item.key}" version="{item.version}"{gone}>{fields}</item>'


def _element(name: str, value: Any) -> str:
    if isinstance(value, list):
        return f"<{name}>{''.join(_element('value', each) for each in value)}</{name}>"
    if isinstance(value, dict):
        return f"<{name} url={quoteattr(value['url'])}>{_text(file_path(value))}</{name}>"
    return f"<{name}>{_text(value)}</{name}>"


def _text(value: Any) -> str:
    return escape(xml_cell(value), {"\r": "&#13;"})
