"""What the routes work with."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated

import fastapi

from civic_jax.intake.open311.forwarding import Forwarder
from civic_jax.intake.store import Store
from civic_jax.intake.web.access import StaffKey
from civic_jax.intake.web.uploads import Uploads
from streetgraph.errors import UserError


@dataclasses.dataclass(frozen=True)
class Service:
    """Without a `forwarder`, nothing leaves the machine."""

    store: Store
    uploads: Uploads
    categories: Sequence[str]
    staff_key: StaffKey
    forwarder: Forwarder | None

    def check_category(self, category: str) -> None:
        if category not in self.categories:
            raise UserError(f"no such category: choose from {', '.join(self.categories)}")


async def _of_app(request: fastapi.Request) -> Service:
    return request.app.state.service


CurrentService = Annotated[Service, fastapi.Depends(_of_app)]
