from tests.documents.members import Members
from tests.schedule.board import step, thread, write
from tests.support.site import html


def test_a_sign_in_page_is_never_a_record(serve, themes):
    members = Members(serve, {"/a": html("A")})
    themes.write("loose", f'start = "{members.site.url("/a")}"\n[fields]\ntitle = "title"')
    outcome = themes.crawl("loose")
    assert f"it leads to the sign-in page {members.site.url('/login')}. Give" in outcome.message
    assert themes.records("loose") == []
    assert themes.states("loose") == {"unknownschema": 1}


def test_cookies_are_beside_the_crontab(serve, product):
    members = Members(serve, {"/": html("Home")})
    members.sessions["mine"] = 100
    url, folder = members.site.url(), product.folder / "elsewhere"
    write(folder / "cookies.txt", "127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tmine\n")
    theme = f'start = "{url}"\noptions = "cookies=cookies.txt"\n[fields]\ntitle = "title"'
    write(folder / "themes/home.toml", theme)
    steps = (
        step("crawl", theme="home", renew="true"),
        step("export", theme="home", to="records.csv"),
        step("harvest", connection=f"{url};cookies=cookies.txt", to="pages.csv"),
    )
    write(folder / "crontab.xml", f"<crontab>{thread('t', *steps)}</crontab>")
    assert "No problems." in product.run("check", folder).stdout
    product.run("schedule", folder, "--once")
    for name in ("records.csv", "pages.csv"):
        assert "Home" in (folder / name).read_text("utf-8")


def test_a_replay_needs_no_password(serve, product):
    site = serve({"/": html("Home", body="<h1>Hello</h1>")})
    top = f'start = "{site.url()}"\noptions = "username=ann;password=${{PW}};header=${{KEY}}"\n'
    write(product.folder / "themes/home.toml", top + '[fields]\ntitle = "title"')
    product.scrapy("theme", "-a", "theme=home", env={"PW": "x", "KEY": "X-Key: y"})
    write(product.folder / "themes/home.toml", top + '[fields]\ntitle = "h1"')
    assert "Hello" in product.run("theme", "replay", "home").stdout
    product.run("theme", "add", "home", site.url("/more"))
    assert "PW is not set" in product.run("theme", "try", "home", status=2).stderr
