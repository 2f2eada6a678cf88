"""A site whose pages need a session, which its form gives."""

from http.cookies import SimpleCookie
from urllib.parse import parse_qsl

from tests.support.site import Reply, html, redirect

PASSWORD = "pä ss&word-77"
FORM = """<title>Sign in</title><form action=/search><input name=q></form>
    <form method=post action=/register><input name=email><input type=password name=new></form>
    <form method=post action=/session><input type=hidden name=token value=t0k>
    <input name=who><input type=password name=secret><button name=go value=1>Go</button></form>"""
SIGNED_OUT = {
    "redirect": lambda request: redirect(f"/login?next={request.path}"),
    "form": lambda request: Reply(FORM),
    "401": lambda request: Reply("Who?", 401),
    "by a detour": lambda request: redirect("/detour"),
    "as WordPress": lambda request: redirect(f"/login?redirect_to={request.path}&reauth=1"),
    "to another form": lambda request: redirect("/expired"),
    "teaser": lambda request: Reply(html("Teaser")),
}


class Members:
    def __init__(self, serve, pages, signed_out="redirect", uses=10**6):
        """A session lasts for so many `uses`."""
        self.pages, self.uses = pages, uses
        self.sessions = {}
        self.posts = []
        self.password = PASSWORD
        self.refusal = Reply(FORM)
        self._signed_out = SIGNED_OUT[signed_out]
        self.site = serve({"*": self._answer})
        self.connection = f"{self.site.url()};login=/login;username=ann;password={PASSWORD}"

    def _answer(self, request):
        cookies = SimpleCookie(request.headers["Cookie"] or "")
        path = request.path.partition("?")[0]
        if "reauth" in request.path:
            return Reply(FORM, headers={"Set-Cookie": "sid=; Max-Age=0; Path=/"})
        if path in ("/login", "/expired"):
            return Reply(FORM, headers={"Set-Cookie": "csrf=t0k"}, type="text/html; charset=utf-8")
        if path == "/session":
            return self._sign_in(dict(parse_qsl(request.body.decode())), cookies)
        session = cookies["sid"].value if "sid" in cookies else None
        if self.sessions.get(session, 0) <= 0:
            reply = redirect("/login") if path == "/detour" else self._signed_out(request)
            # As PHP does, which would undo a sign-in that happens meanwhile.
            reply.headers["Set-Cookie"] = "sid=guest; Path=/"
            return reply
        self.sessions[session] -= 1
        if path == "/detour":
            return redirect("/")
        page = self.pages.get(request.path, Reply(status=404))
        return page + "<p id=me>" if isinstance(page, str) else page

    def _sign_in(self, form, cookies):
        self.posts.append(form)
        if form != {
            "token": cookies["csrf"].value,
            "go": "1",
            "who": "ann",
            "secret": self.password,
        }:
            return self.refusal
        session = f"session-{len(self.posts)}-xyz"
        self.sessions[session] = self.uses
        return redirect("/", **{"Set-Cookie": f"sid={session}; Path=/; HttpOnly"})


def numbered(count):
    paths = [f"/{number}" for number in range(count)]
    return {"/": html("/", *paths)} | {path: html(path) for path in paths}
