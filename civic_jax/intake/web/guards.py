"""The checks that a request passes before its body is read."""

import ipaddress
from collections.abc import Callable, Coroutine
from typing import Any

import fastapi
import limits
from fastapi.routing import APIRoute

from civic_jax.intake.web.service import Service


class RateLimit:
    """Counts each address's requests over the last minute."""

    def __init__(self, per_minute: int) -> None:
        self._rate = limits.RateLimitItemPerMinute(per_minute)
        self._counts = limits.strategies.MovingWindowRateLimiter(limits.storage.MemoryStorage())

    def count(self, address: str) -> None:
        if not self._counts.hit(self._rate, _subscriber(address)):
            message = f"more than {self._rate.amount} requests in a minute: wait a little"
            raise fastapi.HTTPException(429, message, {"Retry-After": "60"})


def _subscriber(address: str) -> str:
    """One IPv6 subscriber has a whole /64 network of addresses."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or int(parsed) >> 64)


class PublicRoute(APIRoute):
    """FastAPI reads the body before it runs dependencies, so these checks are not among them."""

    def check(self, request: fastapi.Request, service: Service) -> None:
        if request.method != "GET" and not service.staff_key.admits(request):
            request.app.state.rate_limit.count(request.client.host if request.client else "")

    def get_route_handler(self) -> Callable[..., Coroutine[Any, Any, fastapi.Response]]:
        handle = super().get_route_handler()

        async def guarded(request: fastapi.Request) -> fastapi.Response:
            self.check(request, request.app.state.service)
            return await handle(request)

        return guarded


class UploadRoute(PublicRoute):
    def check(self, request: fastapi.Request, service: Service) -> None:
        service.uploads.check_room()
        super().check(request, service)


class StaffRoute(PublicRoute):
    def check(self, request: fastapi.Request, service: Service) -> None:
        super().check(request, service)
        if not service.staff_key.admits(request):
            message = "staff only: sign in at /staff, or send `Authorization: Bearer TOKEN`"
            raise fastapi.HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
