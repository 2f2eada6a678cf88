"""Theme files as people write and save them."""

import pytest

from marshal_crawl.themes.loader import load_theme, theme_problems
from tests.support.themes import ITEM


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ('eahc = "li"\n' + ITEM, 1, "Did you mean each?"),
        (ITEM + 'a = { css = "a", requird = true }', 3, "Did you mean required?"),
        (ITEM + 'a = { css = "a", type = "nubmer" }', 3, "Did you mean number?"),
        (ITEM + '[fields.a]\ncss = "a"\nmany = "true"', 5, "with no quotes"),
        (ITEM + 'a = { css = "a", regex = "\\d" }', 3, "single quotes"),
        (ITEM + "a = { css = 'a', regex = '(' }", 3, "regex is not valid"),
        (ITEM + "a = \u201ca\u201d", 3, "straight quotes"),
        (ITEM + 'a = "a["', 3, "not valid CSS"),
        (ITEM + 'a = "p\xa0a"', 3, "no-break space"),
        (ITEM + 'a = "a::txt"', 3, "not valid CSS"),
        (ITEM + 'a = { css = "//a" }', 3, "XPath goes in xpath"),
        (ITEM + "a = '//a[ends-with(., 1)]'", 3, "no function ends-with"),
        (ITEM + 'a = { css = "a", decimal = "," }', 3, 'type = "number"'),
        (ITEM + 'a = { css = "a", type = "date", format = "dd.mm.yyyy" }', 3, "%d.%m.%Y"),
        (ITEM + 'next_page = "a"', 3, "above [fields]"),
        (ITEM + 'options = "delay=5"', 3, "above [fields]"),
        (ITEM + 'Url = "a"', 3, "another name"),
        (ITEM + '"a b" = "a"', 3, "with a letter"),
        ('key = ["titel"]\n' + ITEM, 1, "Did you mean title?"),
        ('\nstart = ["file:///etc/passwd"]\n' + ITEM, 2, "Only http and https"),
        ('\noptions = "dealy=5"\n' + ITEM, 2, "Did you mean delay?"),
        (ITEM + '[[clues]]\ntheme = "it"\ncss = "a"\n[[clues]]\ncss = "a"', 6, "which theme"),
        (ITEM + '[[clues]]\ntheme = "itt"\ncss = "a"', 5, "Did you mean it?"),
        ("", 1, "Add [fields] or [[clues]]"),
    ],
)
def test_a_mistake_has_its_line_and_fix(themes, text, line, advice):
    themes.write("it", text)
    [problem] = theme_problems(themes.folder, "it")
    assert f"it.toml, line {line}: " in problem and advice in problem


def test_all_mistakes_are_listed_and_no_password(themes):
    themes.write("it", f'options = "password=s3;cret"\neach = "li["\n{ITEM}a = 1')
    problems = theme_problems(themes.folder, "it")
    assert len(problems) == 3 and "s3" not in str(problems) and "cret" not in str(problems)


def test_saved_on_windows(themes):
    text = f'next_page = "a"\n{ITEM}"标题" = "h2"\n'
    themes.write("plain", text)
    saved = "\ufeff" + text.replace("next_page", "Next_Page").replace("\n", "\r\n")
    (themes.folder / "saved.toml").write_bytes(saved.encode())
    assert load_theme(themes.folder, "saved").version == load_theme(themes.folder, "plain").version
    (themes.folder / "saved.toml").write_bytes(text.encode("gbk"))
    assert "line 4: This is not UTF-8" in theme_problems(themes.folder, "saved")[0]
