"""The resident's page and the staff page. Their scripts act through the API."""

import math
import typing
from pathlib import Path
from typing import Annotated

import fastapi
from fastapi.responses import RedirectResponse, Response
from fastapi.templating import Jinja2Templates

from civic_jax.intake import reports
from civic_jax.intake.duplicates import RADIUS_METRES, duplicate_groups
from civic_jax.intake.web.access import COOKIE
from civic_jax.intake.web.guards import PublicRoute
from civic_jax.intake.web.service import CurrentService
from civic_jax.vocabulary import CONTEXT_CLASSES, PREDICATES

_GROUPS_PER_PAGE = 40

router = fastapi.APIRouter(route_class=PublicRoute, include_in_schema=False)
_templates = Jinja2Templates(Path(__file__).with_name("templates"))
_templates.env.globals.update(
    predicates=PREDICATES,
    objects=CONTEXT_CLASSES,
    statuses=typing.get_args(reports.Status),
    longest_note=reports.LONGEST_NOTE,
    longest_address=reports.LONGEST_ADDRESS,
    radius=RADIUS_METRES,
)


class View(reports.Selection, frozen=True):
    page: int | None = None


@router.get("/")
def resident_page(request: fastapi.Request, service: CurrentService) -> Response:
    return _templates.TemplateResponse(request, "resident.html", {"service": service})


@router.get("/staff")
def staff_page(
    request: fastapi.Request, view: Annotated[View, fastapi.Query()], service: CurrentService
) -> Response:
    if not service.staff_key.admits(request):
        return _templates.TemplateResponse(request, "sign_in.html", status_code=401)
    store = service.store
    numbers, duplicates = store.numbers(view), duplicate_groups(store.open_sites())
    by_first: dict[int, list[int]] = {}
    for number in numbers:
        by_first.setdefault(duplicates.get(number, [number])[0], []).append(number)
    pages = max(1, math.ceil(len(by_first) / _GROUPS_PER_PAGE))
    page = min(max(view.page or 1, 1), pages)
    shown = list(by_first.values())[(page - 1) * _GROUPS_PER_PAGE : page * _GROUPS_PER_PAGE]
    context = {
        "service": service,
        "filters": view.model_dump(mode="json", exclude={"page"}, exclude_none=True),
        "counts": dict.fromkeys(service.categories, 0) | store.category_counts(),
        "total": len(numbers),
        "groups": [list(map(store.report, group)) for group in shown],
        "duplicates": duplicates,
        "page": page,
        "pages": pages,
    }
    return _templates.TemplateResponse(request, "staff.html", context)


@router.post("/staff")
def sign_in(
    request: fastapi.Request, service: CurrentService, token: Annotated[str, fastapi.Form()] = ""
) -> Response:
    if not service.staff_key.matches(token):
        return _templates.TemplateResponse(request, "sign_in.html", {"wrong": True}, 401)
    response = RedirectResponse("staff", 303)
    service.staff_key.start_session(request, response)
    return response


@router.post("/sign-out")
def sign_out() -> Response:
    response = RedirectResponse("staff", 303)
    response.delete_cookie(COOKIE)
    return response
