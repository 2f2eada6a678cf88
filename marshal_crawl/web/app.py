"""Build the application: its routes, and the middleware that turns errors into answers."""

import logging
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from marshal_crawl.errors import BadInput, MarshalError, NotStored
from marshal_crawl.model.failed_sign_ins import FailedSignIns
from marshal_crawl.web import api
from marshal_crawl.web.context import CONTEXT, Context, context
from marshal_crawl.web.pages import changes, downloads, harvests, held, home, start, tables, threads
from marshal_crawl.web.pages.render import render
from marshal_crawl.web.pages.request import PageRequest
from marshal_crawl.web.safety import SIGN_INS, add_headers, guard

logger = logging.getLogger(__name__)


@web.middleware
async def explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPError as error:
        response = _failure(request, error.status, error.text or error.reason)
        for name, value in error.headers.items():
            response.headers.setdefault(name, value)
        return response
    except BadInput as error:
        return _failure(request, 400, str(error))
    except NotStored as error:
        # Where the store lies is the server's own business.
        db = context(request).db
        message = str(error).replace(db.location, db.name).replace(db.name, "The store")
        return _failure(request, 404, message)
    except MarshalError as error:
        # The message names the server's files.
        logger.error("%s", error)
        return _failure(request, 503, "The store or the index failed. The server's log says why.")
    except ConnectionError:
        return _failure(request, 400, "The request was cut short.")


def _failure(request: web.Request, status: int, message: str) -> web.Response:
    if "text/html" in request.headers.get("Accept", ""):
        values = {"status": status, "phrase": HTTPStatus(status).phrase, "message": message}
        root = "../" * (request.rel_url.raw_path.count("/") - 1)
        return render("error.html", PageRequest.of(request), values | {"root": root}, status)
    return web.json_response({"error": message}, status=status)


def build_app(shared: Context) -> web.Application:
    app = web.Application(middlewares=[explain_failures, guard])
    app[CONTEXT] = shared
    app[SIGN_INS] = FailedSignIns()
    app.on_response_prepare.append(add_headers)
    for module in (api, home, tables, downloads, harvests, changes, held, threads, start):
        app.add_routes(module.routes)
    return app
