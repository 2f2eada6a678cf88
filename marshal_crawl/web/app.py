"""The application: its routes, and the middleware around them."""

from aiohttp import web

from marshal_crawl.model.sign_ins import FailedSignIns
from marshal_crawl.web import api
from marshal_crawl.web.context import CONTEXT, Context
from marshal_crawl.web.failures import explain_failures
from marshal_crawl.web.pages import changes, downloads, harvests, held, home, tables, threads
from marshal_crawl.web.safety import SIGN_INS, add_headers, guard


def build_app(context: Context) -> web.Application:
    app = web.Application(middlewares=[explain_failures, guard])
    app[CONTEXT] = context
    app[SIGN_INS] = FailedSignIns()
    app.on_response_prepare.append(add_headers)
    for module in (api, home, tables, downloads, harvests, changes, held, threads):
        app.add_routes(module.routes)
    return app
