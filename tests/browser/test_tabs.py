"""The layer as themes use it: waiting, reading, scrolling and clicking."""

import asyncio
from contextlib import AsyncExitStack

from marshal_crawl.browser.gateway import Permissions
from marshal_crawl.browser.session import BrowserSession
from marshal_crawl.download.network import Network
from marshal_crawl.download.session import Session
from marshal_crawl.model.options import Options
from marshal_crawl.model.site import Site
from tests.support.site import Reply, html

LIST = """<img src=/slow.png><ul></ul><button class=more style="margin-top: 3000px">More</button>
<a href=/last target=_blank>Last</a><button id=off disabled>Off</button><script>
const add = async () => document.querySelector("ul").innerHTML +=
    await (await fetch("/item", {method: "PUT", body: "wanted"})).text();
document.querySelector(".more").onclick = add; add();
document.cookie = "from_script=" + /from_server=(\\w+)/.exec(document.cookie)[1]</script>"""


async def only_loopback(_name):
    return ["127.0.0.1"]


def test_a_list_is_read_clicked_and_scrolled_and_the_switches_act(serve):
    site = serve(
        {
            "/": Reply(LIST, headers={"Set-Cookie": "from_server=one"}),
            "/slow.png": Reply(delay=100),
            "/item": lambda request: f"<li>{request.method} {request.body.decode()}</li>",
            "/last": html("The last page"),
            "/plain": "<img src=/no.png><video src=/no.mp4></video><script>document.write(6 * 7)"
            "</script><noscript><b>Off</b></noscript>",
        }
    )
    url = f"http://intranet:{site.port}/"

    async def browse():
        async with AsyncExitStack() as stack:
            network = Network(only_loopback)
            stack.push_async_callback(network.close)
            session = Session(network, Site(url), Options(proxy=""))
            browsing = BrowserSession(session)
            async with browsing.open(await session.get(url)) as tab:
                assert await tab.wait_until(lambda page: "<li>PUT wanted" in page, 60)
                assert not await tab.wait_for_load(0.1)
                assert await tab.scroll()
                assert await tab.click("button.more")
                assert await tab.wait_until(lambda page: page.count("<li>PUT") == 2, 60)
                assert not await tab.click("#off")
                assert await tab.click("//a[text()='Last']")
                assert await tab.wait_until(lambda page: "The last page" in page, 60)
                assert tab.url == url + "last"
            await browsing.close()

            browsing = BrowserSession(
                session, Permissions(javascript=False, images=False, media=False)
            )
            async with browsing.open(await session.get(url + "plain")) as tab:
                assert await tab.wait_for_load(60)
                assert "42" not in await tab.html()
            await browsing.close()

    asyncio.run(browse())
    assert site.count("/") == 1
    assert not {"/no.png", "/no.mp4"} & set(site.paths())
    sent = {request.path: request.headers["Cookie"] for request in site.requests}
    assert sent["/plain"] == sent["/last"] == "from_server=one; from_script=one"
