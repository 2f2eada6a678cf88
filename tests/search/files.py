"""Result files and zips, as another program would write them."""

from io import BytesIO
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile


def item(key, version=1, gone=False, **fields):
    elements = "".join(f"<{name}>{escape(text)}</{name}>" for name, text in fields.items())
    attribute = ' gone="true"' if gone else ""
    return f'<item key="{key}" version="{version}"{attribute}>{elements}</item>'


def result_file(theme, *items, url="http://site.test/", date="2026-01-01T00:00:00+00:00"):
    head = f"<clueid>1</clueid><fullpath>{url}</fullpath><realpath>{url}</realpath>"
    head += f"<theme>{theme}</theme><createdate>{date}</createdate><pageno>0</pageno>"
    return f"<extraction>{head}<records>{''.join(items)}</records></extraction>"


def zipped(files, method=ZIP_DEFLATED):
    buffer = BytesIO()
    with ZipFile(buffer, "w", method) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def results(theme, *items, **head):
    return zipped({f"{theme}_1_0.xml": result_file(theme, *items, **head)})
