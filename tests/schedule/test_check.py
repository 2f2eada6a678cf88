from tests.schedule.board import Board, list_to_detail, step, thread, write, write_crontab
from tests.support.commands import ROOT

# The damage that machine translation does to a web page's sample.
PASTED = (
    '<? XML version = "1.0" encoding = "UTF-8"?> <CRONTAB> <thread name = "tenders"> <parameter> '
    "<Auto> true </auto> <period> 600 </Period> </parameter> "
    '<step name = "RENEWCLUE"> <theme> tender_list.board.test </ theme> </step> '
    '<step name = "Crawl"> <theme> tender_list.board.test </theme> <width>-1 </width> </step> '
    '<step name = "crawl"> <theme> tender.board.test </theme> </step> '
    '<step name = "uploadresult"> <theme> tender.brd.test </theme> '
    "<slicesearchloc> http://search.test/ </ slicesearchloc> <account>clerk </Account> "
    "<password> Opensesame </Password> </step> </thread> </crontab>"
)


def test_a_pasted_file_loads_and_its_misspelt_theme_is_pointed_out(product):
    write(product.folder / ".datascraper/crontab.xml", PASTED)
    home = dict.fromkeys(("HOME", "USERPROFILE"), str(product.folder))
    result = product.run("check", status=2, env=home)
    assert "Thread tenders (pause 600 s)" in result.stdout
    assert "4. uploadResult\n     theme = tender.brd.test\n" in result.stdout
    [line] = [line for line in result.stdout.split("\n") if "tender.brd.test has no" in line]
    assert line.endswith("Did you mean tender.board.test?")
    assert "Opensesame" not in result.stdout + result.stderr


def test_a_list_that_nothing_renews_and_clues_that_nothing_crawls(product, serve):
    board = Board(serve, product.folder, 3)
    write_crontab(product, thread("t", step("crawl", theme="list"), period=60))
    output = product.run("check").stdout
    assert "line 4: warning: Nothing renews list" in output
    assert "list gives clues to item, which no step crawls" in output
    assert not board.site.requests
    assert not product.store.exists()


def test_every_problem_of_the_crontab_and_its_themes_is_told_at_once(product, serve):
    board = Board(serve, product.folder, 3)
    write(product.folder / "themes/item.toml", '[fields]\ntitle = { csss = "h1" }')
    write_crontab(product, thread("t", *list_to_detail(), step("export", to="a.txt"), start="x"))
    for command in ("check", "schedule"):
        result = product.run(command, status=2)
        output = result.stdout + result.stderr
        for problem in ("line 3: start must be", "item.toml, line 2", "line 7: to: The name a.txt"):
            assert problem in output
    assert not board.site.requests


def test_what_would_fail_a_round_is_told(product, serve):
    board = Board(serve, product.folder, 3)
    listing = product.folder / "themes/list.toml"
    write(listing, 'options = "cookies=mine.txt"' + listing.read_text())
    write(product.folder / "destinations.toml", f'[shop]\nurl = "{board.site.url()}"')
    steps = (
        step("export", theme="item", to="{time}-{date}.csv", columns="titel"),
        step("post", destination="shpo", file="a", output="b"),
        step("post", destination="shop", file="a", output="b"),
        step("harvest", connection=f"{board.site.url()};cookies=other.txt"),
        step("harvest", connection=f"{board.site.url()};maxdepht=2"),
    )
    write_crontab(product, thread("t", *list_to_detail(), *steps))
    output = product.run("check", status=2).stdout
    for problem in (
        "line 5: warning: list signs in and item does not",
        "line 5: mine.txt cannot be read",
        "line 7: warning: {time} stays as it is in to",
        "line 7: Unknown item column 'titel'. Did you mean title?",
        "line 8: Unknown destination 'shpo'. Did you mean shop?",
        "line 10: other.txt cannot be read",
        "Errors: 5. Warnings: 2.",
    ):
        assert problem in output
    assert not board.site.requests


def test_the_project_s_own_crontab(product):
    assert product.run("check", ROOT / "crontab.xml").stdout.endswith("No problems.\n")
