"""What a report holds: the model's graph, the resident's answer and what staff did with it."""

import datetime
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic
from pydantic import Field

from civic_jax.output.graphs import Graph, sentence
from civic_jax.photos.painting import pixel_box
from civic_jax.vocabulary import CONTEXT_CLASSES, PREDICATES
from streetgraph.errors import UserError

OTHER = "other"
LONGEST_NOTE = 2000
LONGEST_ADDRESS = 300

Status = Literal["new", "accepted", "resolved", "rejected"]


class NotFound(UserError):
    """There is no such report or draft."""


class Conflict(UserError):
    """The report's state does not allow the request."""


def plain_text(text: str) -> str:
    """Without control characters, which XML and spreadsheets cannot hold."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]", "", text).strip()


def first_problem(errors: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one line, without the input, which may be huge or a secret."""
    field = ".".join(str(part) for part in errors[0]["loc"] if part not in ("body", "query"))
    message = errors[0]["msg"].removeprefix("Value error, ")
    return f"{field}: {message}" if field else message


Text = Annotated[str, pydantic.AfterValidator(plain_text)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Strict(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A misspelt field is an error, so that what it held is not lost in silence."""


class Location(Strict, frozen=True):
    """WGS 84 degrees."""

    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)


class Place(Strict, frozen=True):
    """The rest of a triple whose subject is the issue, such as "on", "street"."""

    predicate: Literal[PREDICATES]  # type: ignore[valid-type]
    object: Literal[CONTEXT_CLASSES]  # type: ignore[valid-type]


class Answer(Strict, frozen=True):
    """What the resident confirmed or corrected. It needs a `location` or an `address`."""

    category: str = Field(description=f"One of the model's issue classes, or `{OTHER}`.")
    relation: Place | None = None
    box: tuple[Fraction, Fraction, Fraction, Fraction] | None = Field(
        None, description="Replaces the model's boxes: left, top, right and bottom as fractions."
    )
    note: Text = Field("", max_length=LONGEST_NOTE)
    location: Location | None = None
    address: Text = Field("", max_length=LONGEST_ADDRESS)

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.location or self.address):
            raise ValueError("say where it is: give a location or an address")
        if self.box and not (self.box[0] < self.box[2] and self.box[1] < self.box[3]):
            raise ValueError("the box is empty: give left, top, right and bottom")
        return self


class Delivery(Strict, frozen=True):
    """The last attempt to forward a report.

    `failed` means that the city surely does not have it, and `unsure` that it may. With `pending`,
    the city has it and gave a `token`. `reference` is in the description that was sent.
    """

    state: Literal["failed", "unsure", "pending", "filed"]
    reference: str
    sent: datetime.datetime
    service_code: str
    token: str = ""
    request_id: str = ""
    message: str = ""


class Report(Strict, frozen=True):
    """`category` is the answer's, unless staff have changed it."""

    number: int
    created: datetime.datetime
    status: Status
    category: str
    answer: Answer
    graph: Graph
    delivery: Delivery | None

    @property
    def description(self) -> str:
        place = self.answer.relation
        category = "another issue" if self.category == OTHER else self.category
        return sentence(category, (place.predicate, place.object) if place else ())

    @property
    def is_corrected(self) -> bool:
        """Whether the category, the relation or the box differs from the model's."""
        if self.category == OTHER:
            return self.graph["category"] is not None
        return self.description != self.graph["description"] or self.answer.box is not None

    @property
    def marked_graph(self) -> Graph:
        """The model's graph, or only the resident's box if they drew one."""
        if self.answer.box is None:
            return self.graph
        box = pixel_box(np.array(self.answer.box), (self.graph["width"], self.graph["height"]))
        return {**self.graph, "objects": [{"label": self.category, "box": box}], "relations": []}


class Selection(pydantic.BaseModel, frozen=True):
    """Which reports to list. Dates are inclusive, in the server's time zone."""

    category: str | None = None
    status: Status | None = None
    since: datetime.date | None = None
    until: datetime.date | None = None

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _blank_is_any(cls, value: object) -> object:
        return value or None
