"""How a record or a page lies in the index, and how a phrase is found there.

Indexing every value twice, for plain words and for `field:word`, would double the work. So a
document's longest field is indexed once, as `main`, and only the others twice.
"""

from functools import lru_cache
from typing import Any

import orjson
from tantivy import Document, Occur, Query, SchemaBuilder

from marshal_crawl.model.tables import Row
from marshal_crawl.model.theme import URL_COLUMN
from marshal_crawl.search.query import Phrase
from marshal_crawl.search.words import field_key, folded

TOKENIZER = "words"
# Shelves that no theme can be named like.
PAGES, PRIVATE_PAGES = "/pages", "/private pages"
TITLE, CONTENT = "Title", "Content"
BUILT_IN_FIELDS = (TITLE, CONTENT, URL_COLUMN)
_key = lru_cache(maxsize=4096)(field_key)

_builder = SchemaBuilder()
for _name in ("id", "shelf", "main_name"):
    _builder.add_text_field(_name, tokenizer_name="raw", index_option="basic")
for _name in ("main", "rest", "url"):
    _builder.add_text_field(_name, tokenizer_name=TOKENIZER)
_builder.add_json_field("named", tokenizer_name=TOKENIZER)
_builder.add_bytes_field("stored", stored=True)
SCHEMA = _builder.build()


def document(identity: str, shelf: str, url: str, fields: str) -> Document:
    """`shelf` is a theme, or one of the two for pages. `fields` is a JSON object."""
    made = Document()
    add = made.add_text
    add("id", identity)
    add("shelf", shelf)
    add("url", folded(url))
    made.add_bytes("stored", orjson.dumps((shelf, url, orjson.Fragment(fields))))
    texts = {name: text for name, value in orjson.loads(fields).items() if (text := _text(value))}
    if not texts:
        return made
    main = max(texts, key=lambda name: len(texts[name]))
    add("main_name", _key(main))
    add("main", texts.pop(main))
    if texts:
        named: dict[str, list[str]] = {}
        for name, text in texts.items():
            add("rest", text)
            # The space keeps tantivy from taking the text for a date.
            named.setdefault(_key(name), []).append(" " + text)
        made.add_json("named", orjson.dumps(named).decode())
    return made


def stored(found: Document) -> tuple[str, str, Row]:
    """The shelf, URL and fields."""
    shelf, url, fields = orjson.loads(found["stored"][0])
    return shelf, url, {name: _without_files(value) for name, value in fields.items()}


def plain_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(plain_text, value))
    return "" if value is None else str(value)


def _text(value: Any) -> str:
    return folded(value if type(value) is str else plain_text(_without_files(value)))


def _without_files(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_files(each) for each in value]
    return value["url"] if isinstance(value, dict) else value


def labelled(field: str, label: str) -> Query:
    """A filter, which adds nothing to the score."""
    return Query.const_score_query(Query.term_query(SCHEMA, field, label, "basic"), 0)


def any_of(queries: list[Query]) -> Query:
    if len(queries) == 1:
        return queries[0]
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def matching(phrase: Phrase) -> Query:
    def within(field: str) -> Query:
        if len(phrase.words) == 1:
            return Query.term_query(SCHEMA, field, phrase.words[0], "freq")
        return Query.phrase_query(SCHEMA, field, list(phrase.words))

    if phrase.field is None:
        return any_of([within("main"), within("rest")])
    as_main = labelled("main_name", phrase.field).and_must_match(within("main"))
    as_url = [within("url")] if phrase.field == _key(URL_COLUMN) else []
    return any_of([as_main, within(f"named.{phrase.field}"), *as_url])
