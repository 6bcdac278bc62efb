"""The playground: a page of static files that uses only the public routes."""

import hashlib
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

STATIC = Path(__file__).with_name("static")
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(STATIC.rglob("*.*"))))
# Named by their content, the files can stay in a browser's cache, and no upgrade mixes them.
FOLDER = f"playground/{_DIGEST.hexdigest()[:16]}"
# The browser itself holds the page to this server, and runs no script that arrives as text.
# CodeMirror writes its styles into the page.
POLICY = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(POLICY | {"Cache-Control": "max-age=31536000, immutable"})
        return response


def add_playground(app: FastAPI) -> None:
    html = (STATIC / "index.html").read_text("utf-8").replace('"playground/', f'"{FOLDER}/')

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html, headers=POLICY | {"Cache-Control": "no-cache"})

    app.mount(f"/{FOLDER}", _Files(directory=STATIC))
