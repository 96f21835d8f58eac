"""Who is staff: whoever has the token, or a session cookie that was signed with it."""

import re
import secrets
from pathlib import Path

import fastapi
import itsdangerous

from civic_jax.tables import read_text
from streetgraph.atomic import atomic_output
from streetgraph.errors import UserError

COOKIE = "civic_staff"
_SESSION_SECONDS = 12 * 3600


class StaffKey:
    """The token is kept in `file`, which is made if it is missing."""

    def __init__(self, file: Path) -> None:
        if not file.exists():
            with atomic_output(file) as scratch:
                scratch.touch(mode=0o600)
                scratch.write_text(f"{secrets.token_urlsafe(32)}\n")
        self._token = read_text(file).strip()
        if not re.fullmatch(r"[!-~]{20,}", self._token):
            raise UserError(
                f"{file} must hold 20 or more ASCII characters and no space: delete it to get a "
                "new token"
            )
        self._signer = itsdangerous.TimestampSigner(self._token, salt=COOKIE)

    def matches(self, token: str) -> bool:
        return secrets.compare_digest(token.strip().encode(errors="replace"), self._token.encode())

    def start_session(self, request: fastapi.Request, response: fastapi.Response) -> None:
        value, is_https = self._signer.sign("staff").decode(), request.url.scheme == "https"
        response.set_cookie(
            COOKIE, value, _SESSION_SECONDS, secure=is_https, httponly=True, samesite="strict"
        )

    def admits(self, request: fastapi.Request) -> bool:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.matches(token)
        # A page on a sister domain can make a browser send the cookie, but not this header.
        is_our_page = request.method == "GET" or "X-Requested-With" in request.headers
        cookie = request.cookies.get(COOKIE, "")
        return is_our_page and self._signer.validate(cookie, _SESSION_SECONDS)
