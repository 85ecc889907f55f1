"""Keeping the other sites in a browser away from a server on loopback."""

from collections.abc import Awaitable, Callable

from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse

MAX_UPLOAD = 40 * 2**20
MAX_JSON = 2**20
LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
MARKER = "x-acem"
"""A header that another site's page cannot send without a permission that is never given."""
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "content-security-policy": POLICY,
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


async def guard(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
    try:
        _check_source(request)
        _check_size(request)
        response = await handle(request)
    except HTTPException as refusal:
        response = JSONResponse({"detail": refusal.detail}, refusal.status_code)
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _check_source(request: Request) -> None:
    headers = request.headers
    host = headers.get("host", "")
    name, _, port = host.rpartition(":")
    # Any port, for an SSH tunnel. A site that points its own name at loopback is refused here.
    if (name if port.isdecimal() else host) not in LOOPBACK:
        raise HTTPException(403, "Open the workbench at 127.0.0.1 or localhost.")
    reads = request.method == "GET"
    follows_link = reads and request.url.path == "/" and headers.get("sec-fetch-dest") == "document"
    foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    foreign |= headers.get("origin", f"http://{host}") != f"http://{host}"
    if (foreign and not follows_link) or not (reads or MARKER in headers):
        raise HTTPException(403, "Only the workbench's own page may ask for this.")


def _check_size(request: Request) -> None:
    """Before any of the body is read. The HTTP server holds a body to its declared length."""
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "Send the request with a Content-Length.")
    limit = MAX_UPLOAD if request.url.path == "/api/uploads" else MAX_JSON
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, f"That is over the limit of {limit // 2**20} MB.")
