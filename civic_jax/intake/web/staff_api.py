"""The routes that need the staff token."""

import io
import tempfile
from collections.abc import Iterator
from typing import IO, Annotated

import fastapi
import pydantic
from fastapi.responses import Response, StreamingResponse
from fastapi.security import HTTPBearer

from civic_jax.intake.dataset import write_dataset
from civic_jax.intake.exports import COLUMNS, report_rows
from civic_jax.intake.open311.forwarding import Forwarder
from civic_jax.intake.reports import Conflict, Report, Selection, Status, Strict, Text
from civic_jax.intake.web.guards import StaffRoute
from civic_jax.intake.web.service import CurrentService, Service
from civic_jax.output.drawing import picture
from civic_jax.output.formats import write_csv, write_geojson

router = fastapi.APIRouter(
    prefix="/api",
    tags=["staff"],
    route_class=StaffRoute,
    # Only tells the OpenAPI page to ask for the token. `StaffRoute` checks it.
    dependencies=[fastapi.Depends(HTTPBearer(auto_error=False))],
)
Selected = Annotated[Selection, fastapi.Query()]


class Change(Strict, frozen=True):
    status: Status | None = None
    category: str | None = None


class Finding(Strict, frozen=True):
    """The id of the report in the city's own system, or null if it is not there."""

    request_id: Annotated[Text, pydantic.Field(min_length=1, max_length=100)] | None


@router.get("/reports")
def list_reports(selection: Selected, service: CurrentService) -> list[Report]:
    """Newest first."""
    return service.store.reports(selection)


@router.get("/reports/{number}")
def get_report(number: int, service: CurrentService) -> Report:
    return service.store.report(number)


@router.patch("/reports/{number}")
def change_report(number: int, change: Change, service: CurrentService) -> Report:
    if change.category is not None:
        service.check_category(change.category)
    return service.store.change(number, change.status, change.category)


@router.delete("/reports/{number}", status_code=204)
def delete_report(number: int, service: CurrentService) -> None:
    """Erases the report and its photo for good."""
    service.store.delete(number)


@router.get("/reports/{number}/photo.jpg", response_class=Response)
def get_photo(number: int, service: CurrentService) -> Response:
    return Response(service.store.photo(number), media_type="image/jpeg")


@router.get("/reports/{number}/picture.svg", response_class=Response)
def get_picture(number: int, service: CurrentService) -> Response:
    """The photo with the model's boxes, or the resident's, drawn on it."""
    svg = picture(service.store.report(number).marked_graph, service.store.photo(number))
    return Response(svg, media_type="image/svg+xml")


@router.post("/reports/{number}/forward")
def forward_report(number: int, service: CurrentService) -> Report:
    """Files the report over Open311; `delivery` has the outcome. It is safe to repeat."""
    return _forwarder(service).forward(number)


@router.post("/reports/{number}/settle")
def settle_delivery(number: int, finding: Finding, service: CurrentService) -> Report:
    """Ends an `unsure` or `pending` delivery, after a look in the city's own system."""
    return _forwarder(service).settle(number, finding.request_id)


def _forwarder(service: Service) -> Forwarder:
    if service.forwarder is None:
        raise Conflict("no city endpoint is set: start `civic serve` with --open311=FILE")
    return service.forwarder


@router.get("/export/reports.csv", response_class=Response)
def export_csv(selection: Selected, service: CurrentService) -> Response:
    write_csv(text := io.StringIO(), COLUMNS, report_rows(service.store, selection))
    return Response(text.getvalue(), media_type="text/csv")


@router.get("/export/reports.geojson", response_class=Response)
def export_geojson(selection: Selected, service: CurrentService) -> Response:
    write_geojson(text := io.StringIO(), report_rows(service.store, selection))
    return Response(text.getvalue(), media_type="application/geo+json")


def _scratch_file() -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        yield file


@router.get("/export/reports.zip", response_class=Response)
def export_dataset(
    selection: Selected,
    service: CurrentService,
    file: Annotated[IO[bytes], fastapi.Depends(_scratch_file)],
) -> Response:
    """Training data for `civic prepare` and `civic adapt`, without rejected reports."""
    write_dataset(file, service.store, selection)
    headers = {"Content-Length": str(file.tell())}
    file.seek(0)
    chunks = iter(lambda: file.read(1 << 20), b"")
    return StreamingResponse(chunks, media_type="application/zip", headers=headers)
