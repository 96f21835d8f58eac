"""The routes that need no token."""

import fastapi
import pydantic
from fastapi.concurrency import run_in_threadpool

from civic_jax.intake.reports import Answer, Location
from civic_jax.intake.web.guards import PublicRoute, UploadRoute
from civic_jax.intake.web.service import CurrentService
from civic_jax.output.drawing import picture
from civic_jax.photos.reading import jpeg_bytes

uploads = fastapi.APIRouter(prefix="/api", tags=["residents"], route_class=UploadRoute)
answers = fastapi.APIRouter(prefix="/api", tags=["residents"], route_class=PublicRoute)


class DetectedObject(pydantic.BaseModel):
    """`box` is left, top, right and bottom, in pixels of the upright photo."""

    label: str
    score: float
    box: tuple[int, int, int, int]


class Relation(pydantic.BaseModel):
    """`subject` (an issue) and `object` (its context) index the graph's objects."""

    subject: int
    predicate: str
    object: int
    score: float


class IssueGraph(pydantic.BaseModel):
    """What `civic describe` gives for one photo."""

    file: str
    width: int
    height: int
    objects: list[DetectedObject]
    relations: list[Relation]
    category: str | None
    description: str
    needs_review: bool
    location: Location | None


class Draft(pydantic.BaseModel):
    """`picture` is an SVG file of the photo with the graph drawn on it."""

    draft: str
    graph: IssueGraph
    picture: str


class Receipt(pydantic.BaseModel):
    number: int


@uploads.post("/describe")
async def describe(photo: fastapi.UploadFile, service: CurrentService) -> IssueGraph:
    """The photo's Civic Issue Graph. Nothing is stored."""
    graph, _ = await service.uploads.describe(photo)
    return IssueGraph(**graph)


@uploads.post("/drafts", status_code=201)
async def start_report(photo: fastapi.UploadFile, service: CurrentService) -> Draft:
    """Describes the photo, and keeps it for up to an hour while the resident checks the result."""
    graph, opened = await service.uploads.describe(photo)

    def keep() -> Draft:
        jpeg = jpeg_bytes(opened.image)
        draft = service.store.add_draft(graph, jpeg)
        return Draft(draft=draft, graph=IssueGraph(**graph), picture=picture(graph, jpeg))

    return await run_in_threadpool(keep)


@answers.post("/drafts/{draft}/submit", status_code=201)
def submit_report(draft: str, answer: Answer, service: CurrentService) -> Receipt:
    """Answers once the report is on the disk. It is safe to repeat."""
    service.check_category(answer.category)
    return Receipt(number=service.store.submit(draft, answer))
