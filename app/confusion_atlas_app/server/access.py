"""Who may talk to the server: on loopback whoever names it as such, and elsewhere whoever has the token."""

import ipaddress
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

from flask import Flask, Response, request

from confusion_atlas.values.digests import digest

HEALTH = "health"
_PARTITIONED = {"samesite": "None", "secure": True, "partitioned": True}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    """``prefix`` is the path under which browsers see the dashboard, with a slash at both ends.

    A ``framed`` dashboard is shown within another site's page, as on Colab.
    """

    token: str | None = None
    prefix: str = "/"
    framed: bool = False

    def guard(self, server: Flask) -> None:
        server.before_request(self._check)
        server.after_request(_with_policies)

    def _check(self) -> Response | None:
        if request.path == f"/{HEALTH}":
            return None
        if not request.environ["PATH_INFO"]:  # the prefix without its last slash
            return self._to_the_page(request.args.items(multi=True))
        # A page of another site can post forms to us, but cannot post JSON without our consent.
        if request.method not in ("GET", "HEAD") and not request.is_json:
            return _refusal("Only JSON is accepted.")
        if self.token is None:
            named = urlsplit(f"//{request.host}").hostname
            return (
                None
                if is_loopback(named)
                else _refusal("This server answers only as localhost. Behind a proxy, start it with --url.")
            )
        cookie = f"confusion-atlas-{digest(self.token)[:8]}"
        if self._is_token(request.cookies.get(cookie)) or self._is_token(
            request.headers.get("Authorization", "").removeprefix("token ")
        ):
            return None
        if not self._is_token(request.args.get("token")):
            return _refusal("This server needs its token. Open the address that it printed when it started.")
        response = self._to_the_page(pair for pair in request.args.items(multi=True) if pair[0] != "token")
        # In another site's frame, browsers keep only a partitioned cookie, which then works within that site alone.
        scope: dict[str, Any] = _PARTITIONED if self.framed else {"samesite": "Lax"}
        response.set_cookie(cookie, self.token, path=self.prefix.rstrip("/") or "/", httponly=True, **scope)
        return response

    def _to_the_page(self, query: Iterable[tuple[str, str]]) -> Response:
        return Response(status=302, headers={"Location": f"{self.prefix}?{urlencode(list(query))}"})

    def _is_token(self, given: str | None) -> bool:
        return self.token is not None and secrets.compare_digest((given or "").encode(), self.token.encode())


def _refusal(text: str) -> Response:
    return Response(text, 403, mimetype="text/plain")


def _with_policies(response: Response) -> Response:
    policy = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"
    response.headers.update(
        {
            "Content-Security-Policy": policy,
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "no-referrer",
        }
    )
    return response
