"""How `documents` makes documents of a page: the extract file, the function and the columns."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from marshal_crawl.errors import BadInput
from marshal_crawl.model.field_file import read_bare_selector, read_fields
from marshal_crawl.model.options import Options
from marshal_crawl.model.tables import DOCUMENTS, Column
from marshal_crawl.model.theme import Extraction, FieldType
from marshal_crawl.model.toml_table import FileProblems, TomlFile
from marshal_crawl.model.user_function import UserFunction, load_function

logger = logging.getLogger(__name__)
_FOR_THEMES = ("start", "empty", "key", "next_page", "next_click", "options", "clues", "hold")


@dataclass(frozen=True)
class Recipe:
    extraction: Extraction
    function: UserFunction | None
    columns: tuple[Column, ...]

    @property
    def version(self) -> str:
        """A run does not resume with documents that were made in another way."""
        meaning = repr((self.extraction, self.function and self.function.version))
        return hashlib.sha256(meaning.encode()).hexdigest()[:16]


def read_recipe(options: Options) -> Recipe:
    if options.tables:
        raise BadInput("`documents` stores no other tables. `harvest` takes the same rules.")
    extraction = _read_extraction(options.extract) if options.extract else Extraction()
    columns = {column.name: column for column in DOCUMENTS.columns}
    if not options.add_content_as_attribute:
        del columns["Content"]
    # A field named Title or Content takes that column's place.
    columns |= {field.name: field.column for field in extraction.fields}
    function = load_function(options.process) if options.process else None
    return Recipe(extraction, function, tuple(columns.values()))


def _read_extraction(path: str) -> Extraction:
    file = TomlFile(Path(path).expanduser())
    top = file.root
    top.allow("each", "fields", *_FOR_THEMES)
    extraction = Extraction(read_bare_selector(top, "each"), read_fields(top))
    for field in extraction.fields:
        if field.type is FieldType.FILE:
            advice = 'Only a theme downloads files. Use type = "url".'
            file.problems.append(f"{field.selector.place}: {advice}")
    if not file.problems and not extraction.selectors:
        top.complain(None, "The file takes nothing from a page. Add each or [fields].")
    if file.problems:
        raise FileProblems(file.problems)
    if unused := [name for name in _FOR_THEMES if name in top.values]:
        logger.warning("%s: `documents` does not use %s.", path, ", ".join(unused))
    return extraction
