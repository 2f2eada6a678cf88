import json
import socket
from contextlib import closing

import pytest

from marshal_crawl.schedule.notify.outbox import present_target
from marshal_crawl.schedule.notify.services import send, shortened
from marshal_crawl.store.schedule.notices import Notice
from tests.records.mailbox import Mailbox
from tests.records.market import without_prices
from tests.support.commands import wait_until
from tests.support.site import Reply, html

SECRET = "s3cr3t-t0ken"
LIST_STEP = '<step name="crawl"><theme>list</theme><renew>true</renew></step>'


class Hook:
    def __init__(self, serve):
        self.is_up = True
        self.messages = []
        self.refusal = lambda message: None
        self.site = serve({f"/{SECRET}": self._answer})
        self.element = f"<notify>json://127.0.0.1:{self.site.port}/{SECRET}</notify>"

    def _answer(self, request):
        if not self.is_up:
            return Reply(f"No route to {request.path}", 503)
        if status := self.refusal(json.loads(request.body)):
            return Reply("No", status)
        self.messages.append(json.loads(request.body))
        return "Thanks"

    @property
    def titles(self):
        return [message["title"] for message in self.messages]


@pytest.fixture
def hook(serve):
    return Hook(serve)


def test_changes_a_lasting_hold_and_recovery(market, hook):
    market.schedule(hook.element, LIST_STEP)
    market.round()
    assert "Offer" not in hook.messages[0]["message"]
    market.round()
    market.offers[3][1] = 7
    del market.offers[4]
    market.round()
    assert hook.messages[1]["message"].splitlines() == [
        "list, records: 1 changed, 1 gone",
        f"changed: Offer 3 (price: 103 → 7) {market.site.url('/offer/3')}",
        f"gone: Offer 4 {market.site.url('/offer/4')}",
    ]
    market.design = without_prices
    market.round(status=1)
    market.round(status=1)
    assert "price is empty" in hook.messages[2]["message"]
    market.design = str
    market.offers[11] = ["Offer 11", 1]
    market.round()
    assert hook.titles == [
        "market: 10 new",
        "market: 1 changed, 1 gone",
        "market: failed",
        "market: recovered, 1 new",
    ]


def test_pages_and_notify_on(market, hook, serve):
    site = serve({"/": html("Home", "/a", "/b"), "/a": html("A"), "/b": html("B")})
    step = f'<step name="harvest"><connection>{site.url()}</connection></step>'
    market.schedule(f"{hook.element}<notifyOn>Changed, failed</notifyOn>", step)
    market.round()
    site.routes |= {"/a": html("A, revised"), "/b": Reply(status=410)}
    market.round()
    [message] = hook.messages
    assert message["message"].splitlines()[1:] == [f"changed: A, revised {site.url('/a')}"]


def test_a_message_outlasts_a_restart_and_its_url_stays_secret(market, hook):
    product = market.product
    market.schedule(f"{hook.element}<period>3600</period>", LIST_STEP)
    hook.is_up = False
    said = market.round().stderr + product.run("check").stdout + product.run("status").stdout
    assert "will be tried again. The server answered 503 Service Unavailable." in said
    assert "notify number 1: The server answered 503" in said
    assert "messages that wait to be sent: 1" in said
    process = product.start("schedule")
    wait_until(lambda: len(hook.site.requests) >= 2)
    hook.is_up = True
    wait_until(lambda: not product.sql("SELECT 1 FROM notice"))
    process.terminate()
    said += "".join(process.communicate())
    assert hook.titles == ["market: 10 new"]
    assert SECRET not in said
    files = [path for path in product.folder.glob("*.db*") if path.is_file()]
    assert not any(SECRET.encode() in path.read_bytes() for path in files)


@pytest.mark.parametrize("url", ["json://{}/" + SECRET, "mailto://{}?from=a@b.test&to=c@b.test"])
def test_the_cause_is_not_taken_from_the_message(url):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        cause = send(url.format(address), Notice("info", "timed out", "error=404 SSLError"))
    assert cause.cause == "Nothing listens at that port"


def test_an_incomplete_round_is_no_full_recovery(market, hook):
    market.schedule(hook.element)
    market.design = lambda html: html.replace("h1", "h2")
    market.round(status=1)
    market.design = lambda html: html.replace("<h1>Offer 3", "<h2>")
    market.round(status=3)
    assert hook.titles[-1].startswith("market: recovered in part")
    assert market.site.url("/offer/3") in hook.messages[-1]["message"]


def test_titles_stay_text_in_mail(market, hook):
    with closing(Mailbox()) as box:
        address = f"mailto://127.0.0.1:{box.port}?from=a@example.org&amp;to=b@example.org"
        market.schedule(f"<notify>{address}&amp;format=html</notify>{hook.element}", LIST_STEP)
        market.round()
        market.offers[11] = ["<img src=x> @everyone\r\nBcc: c@example.org", 1]
        market.round()
    mail = box.messages[1]
    assert (mail["Subject"], mail["Bcc"]) == ("market: 1 new", None)
    body = mail.get_body(("html",)).get_content()
    assert "&lt;img" in body
    assert "<img" not in body
    assert "@everyone" not in hook.messages[1]["message"]


@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        (f"<notify>nothing://{SECRET}</notify>", "notify number 1 is not a URL"),
        (f"<notify>{SECRET}</notify>", "notify must be one Apprise URL"),
        ("<notifyOn>new, lost</notifyOn>", "notifyOn must be some of new, changed, gone, failed"),
    ],
)
def test_check_names_the_mistake(market, parameter, message):
    market.schedule(parameter)
    result = market.product.run("check", status=2)
    assert message in result.stdout + result.stderr
    assert SECRET not in result.stdout + result.stderr


def test_a_long_message_fits_and_a_refused_one_blocks_nothing(market, hook):
    market.schedule(hook.element, LIST_STEP)
    story = "A long story. " * 20
    market.offers[3][0] = story + "It ends well."
    hook.refusal = lambda message: 403
    market.round()
    hook.refusal = lambda m: (
        403 if "first round" in m["message"] else 400 * (len(m["message"]) > 2000)
    )
    market.offers[3][0] = story + "It ends badly."
    market.round()
    assert "…It ends well. → …It ends badly." in hook.messages[0]["message"]
    market.offers |= {n: [f"{n} {story}", n] for n in range(11, 41)}
    market.round()
    _, *listed, more = hook.messages[1]["message"].splitlines()
    assert more == f"and {30 - len(listed)} more"
    hook.refusal = lambda message: 400
    market.offers[41] = ["Offer 41", 1]
    assert "set aside. The server answered 400" in market.round().stderr
    status = market.product.run("status").stdout
    assert 'refused and set aside: 2. The last is "market: 1 new"' in status
    assert "wait to be sent" not in status


def test_a_message_fits_any_room():
    body = "The round failed.\n\n" + "\n".join(["a: 30 new", *["new: ééé"] * 20, "and 10 more"])
    assert shortened(body, 50) == "The round failed.\n\na: 30 new\nnew: ééé\nand 29 more"
    for room in range(3, 300):
        assert len(shortened(body, room, lambda text: len(text.encode())).encode()) <= room


def test_messages_follow_their_recipient_through_an_edit(market, hook, serve):
    removed = Hook(serve)
    market.schedule(removed.element + hook.element, LIST_STEP)
    removed.is_up = hook.is_up = False
    market.round()
    market.schedule(hook.element, LIST_STEP)
    removed.is_up = hook.is_up = True
    assert "notify number 1 is removed" in market.round().stderr
    assert (hook.titles, removed.titles) == (["market: 10 new"], [])


@pytest.mark.parametrize(
    ("then", "now", "target"),
    [("ab", "b", None), ("ab", "bc", None), ("a", "", None), ("ab", "ba", 1), ("ab", "xb", 0)],
)
def test_only_a_url_corrected_in_place_inherits_messages(then, now, target):
    assert present_target(0, list(then), list(now)) == target


def test_a_message_has_the_changed_words_and_the_template_once(market, hook, serve):
    def pages(hours, fee):
        made = {f"/{n}": html(f"P{n}", body=f"<p>Page {n}<footer>{hours}") for n in range(6)}
        return made | {"/": html("Home", *made, body=f"<p>The fee is {fee}<footer>{hours}")}

    site = serve(pages("Open daily", 25))
    step = f'<step name="harvest"><connection>{site.url()}</connection></step>'
    market.schedule(f"{hook.element}<notifyOn>changed</notifyOn>", step)
    market.round()
    site.routes |= pages("Open weekly", 26)
    market.round()
    assert hook.titles == ["market: 1 changed, 1 template"]
    assert hook.messages[0]["message"].splitlines()[1:] == [
        "changed: Home (The fee is [-25-]{+26+}) " + site.url(),
        "template: on 7 pages (Open [-daily-]{+weekly+}) " + site.url("/0"),
    ]
