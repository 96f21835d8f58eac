"""Every refusal is JSON with one line in `error`."""

import logging
import sqlite3

import fastapi
import pydantic
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.middleware.base import RequestResponseEndpoint

from civic_jax.intake.reports import Conflict, NotFound, first_problem
from civic_jax.intake.web.uploads import BadPhoto
from streetgraph.errors import UserError

_log = logging.getLogger(__name__)

EXPECTED = (UserError, RequestValidationError, HTTPException, sqlite3.OperationalError)


class Problem(pydantic.BaseModel):
    """`file` is there only for a photo that cannot be read."""

    error: str
    file: str | None = None


async def refuse(request: fastapi.Request, error: Exception) -> JSONResponse:
    """The response to one of the `EXPECTED` errors."""
    match error:
        case HTTPException():
            return JSONResponse({"error": error.detail}, error.status_code, error.headers)
        case RequestValidationError():
            return JSONResponse({"error": first_problem(error.errors())}, 422)
        case BadPhoto():
            return JSONResponse({"file": error.file, "error": str(error)}, 422)
        case UserError():
            status = {NotFound: 404, Conflict: 409}.get(type(error), 422)
            return JSONResponse({"error": str(error)}, status)
    _log.error("the store failed: %s", error)
    return JSONResponse({"error": "nothing can be saved just now: try again later"}, 503)


async def explain_size_limit(
    request: fastapi.Request, respond: RequestResponseEndpoint
) -> fastapi.Response:
    """A middleware, since FastAPI refuses a large body without calling `refuse`."""
    response = await respond(request)
    if response.status_code != 413:
        return response
    megabytes = request.app.state.service.uploads.limits.megabytes
    return JSONResponse({"error": f"too large: a photo may have {megabytes} MB"}, 413)
