"""`serve --crontab`, and the router's `theme` key."""

from tests.schedule.board import ITEM_THEME, Board, list_to_detail, thread, write
from tests.support.commands import wait_until
from tests.support.router import Router


def test_the_router_answers_for_the_records_that_its_schedule_stores(product, serve):
    folder = product.folder / "elsewhere"
    folder.mkdir()
    board = Board(serve, folder, 7)
    steps = list_to_detail()
    write(folder / "crontab.xml", f"<crontab>{thread('t', *steps, period=0.1)}</crontab>")
    router = Router(product, "--crontab", folder / "crontab.xml")
    wait_until(lambda: len(router.ask(theme="item").rows) == 7)
    assert product.on_postgres or (folder / "marshal.db").exists()

    first = router.ask(theme="item", limit=4)
    rest = router.ask(theme="item", after=first.end["cursor"])
    assert sorted(first.column("title") + rest.column("title")) == board.titles()
    board.items = 8
    newer = wait_until(lambda: router.ask(theme="item", after=rest.end["cursor"]).rows)
    assert newer == [{"title": "Item 8", "Url": board.site.url("/item/8")}]
    one = router.ask(theme="item", where={"title": "Item 3"}, columns=["url"])
    assert one.rows == [{"Url": board.site.url("/item/3")}]
    assert router.ask(theme="nope").code == "not_stored"
    assert router.ask(theme="item", columns=["nope"]).code == "unknown_column"
    assert router.ask(theme="item", table="Page").code == "bad_request"
    router.close()


def test_records_fetched_with_credentials_need_the_token(product, serve):
    Board(serve, product.folder, 1)
    write(product.folder / "themes/item.toml", 'options = "username=u;password=p"\n' + ITEM_THEME)
    write(product.folder / "crontab.xml", f"<crontab>{thread('t', *list_to_detail())}</crontab>")
    product.run("schedule", "--once")
    router = Router(product)
    assert router.ask(theme="item").code == "not_stored"
    router.close()
    router = Router(product, env={"MARSHAL_TOKEN": "t"})
    assert router.ask(theme="item", token="t").column("title") == ["Item 1"]
    router.close()
