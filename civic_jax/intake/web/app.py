"""Puts the service together on a data folder."""

import asyncio
import contextlib
import importlib.metadata
import logging
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import fastapi
import filelock
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.middleware.base import RequestResponseEndpoint

from civic_jax.intake.batching import Batcher
from civic_jax.intake.limits import Limits
from civic_jax.intake.open311.config import Open311Config
from civic_jax.intake.open311.forwarding import Forwarder
from civic_jax.intake.reports import OTHER
from civic_jax.intake.store import Store
from civic_jax.intake.web import errors, pages, resident_api, staff_api
from civic_jax.intake.web.access import StaffKey
from civic_jax.intake.web.guards import RateLimit
from civic_jax.intake.web.service import Service
from civic_jax.intake.web.uploads import Uploads
from streetgraph.errors import UserError

if TYPE_CHECKING:
    from civic_jax import Describer

_log = logging.getLogger(__name__)

TOKEN_FILE = "staff_token"
_MOST_ANSWER_BYTES = 64_000
_CHORE_SECONDS = 60
_CONTENT_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


@contextlib.contextmanager
def claim_folder(folder: Path) -> Iterator[None]:
    """Keeps a second server out: it could take a request in flight for a lost one."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / "lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise UserError(f"another server is using {folder}: stop it first") from error
    with held:
        yield


def create_app(
    folder: Path, describer: "Describer", limits: Limits, open311: Open311Config | None = None
) -> fastapi.FastAPI:
    """The ASGI application. Run it inside `claim_folder`."""
    categories = [*describer.issues, OTHER]
    if open311 and (unknown := open311.services.keys() - categories):
        raise UserError(
            f"the Open311 file has a service for {min(unknown)}, but the categories are "
            f"{', '.join(categories)}"
        )
    store = Store(folder / "reports.sqlite")
    batcher = Batcher(describer.batch, describer.batch_size, describer.workers)
    app = FastAPIOffline(  # Its OpenAPI page loads nothing from other sites.
        title="Civic intake",
        version=importlib.metadata.version("streetgraph"),
        description=f"A photo may have {limits.megabytes} MB and {limits.megapixels} megapixels. "
        f"Without the staff token, an address may post {limits.rate} requests a minute.",
        redoc_url=None,
        lifespan=_with_chores,
        exception_handlers=dict.fromkeys(errors.EXPECTED, errors.refuse),
        responses={status: {"model": errors.Problem} for status in ("4XX", 503)},
    )
    app.state.service = Service(
        store=store,
        uploads=Uploads(batcher, limits),
        categories=categories,
        staff_key=StaffKey(folder / TOKEN_FILE),
        forwarder=Forwarder(store, open311) if open311 else None,
    )
    app.state.rate_limit = RateLimit(limits.rate)
    app.middleware("http")(errors.explain_size_limit)
    app.middleware("http")(_with_safe_headers)
    # The allowance is for the multipart wrapping.
    most_bytes = limits.megabytes * 10**6 + _MOST_ANSWER_BYTES
    app.include_router(resident_api.uploads, max_body_size=most_bytes)
    for router in (resident_api.answers, staff_api.router, pages.router):
        app.include_router(router, max_body_size=_MOST_ANSWER_BYTES)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return app


async def _with_safe_headers(
    request: fastapi.Request, respond: RequestResponseEndpoint
) -> fastapi.Response:
    response = await respond(request)
    response.headers.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"})
    if request.url.path != "/docs":  # That page has an inline script, and no resident's text.
        response.headers["Content-Security-Policy"] = _CONTENT_POLICY
    return response


@contextlib.asynccontextmanager
async def _with_chores(app: fastapi.FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service

    async def repeat() -> None:
        while True:
            try:
                await asyncio.to_thread(service.store.drop_old_drafts)
                if service.forwarder:
                    for number in await asyncio.to_thread(service.store.awaiting_city):
                        await asyncio.to_thread(service.forwarder.follow_up, number)
            except Exception:
                _log.exception("a background chore failed, and will be tried again")
            await asyncio.sleep(_CHORE_SECONDS)

    chores = asyncio.create_task(repeat())
    yield
    chores.cancel()
