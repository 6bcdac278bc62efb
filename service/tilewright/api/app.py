"""Puts the application together."""

import asyncio
from importlib import metadata

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from tilewright.api import access, openapi, problems
from tilewright.api.dispatch import Dispatcher
from tilewright.api.head import HeadAsGet
from tilewright.api.observation import ObservationMiddleware
from tilewright.api.playground import add_playground
from tilewright.api.routes import blobs, jobs, operation, strategies, targets, work
from tilewright.settings import Settings


def create_app(settings: Settings, dispatcher: Dispatcher) -> FastAPI:
    app: FastAPI = FastAPIOffline(  # Serves the scripts of /docs itself.
        title="Tilewright",
        version=metadata.version("tilewright"),
        summary="Applies a strategy to MLIR linalg, then verifies and benchmarks the kernel.",
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.settings = settings
    app.state.dispatcher = dispatcher
    app.state.large_body_turn = asyncio.Lock()
    for router in (work.router, jobs.router, blobs.router, strategies.router, targets.router):
        app.include_router(
            router, dependencies=[Depends(access.identify)], responses=openapi.PROBLEMS
        )
    app.include_router(operation.router)
    add_playground(app)
    problems.add_handlers(app)
    app.add_middleware(HeadAsGet)
    app.add_middleware(access.BrowserGuard, settings=settings)
    app.add_middleware(ObservationMiddleware)
    openapi.complete(app)
    return app
