"""The page's files, and what its scripts may ask for."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import jinja2
from fastapi import Body, Depends, FastAPI, HTTPException, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles

from cryloop.explore import columns, views, voice
from cryloop.explore.explorer import MOST_QUEUED, Explorer, Outdated
from cryloop.explore.guesses import Guesses, guesses_of, held_out_proba
from cryloop.explore.snapshot import Snapshot
from cryloop.rounds import experiments
from cryloop.web.access import TokenGate
from cryloop_labeling.studio.excerpts import wav_bytes
from cryloop_labeling.studio.label_config import REGION_COLOURS
from cryloop_platform.errors import UserError
from cryloop_platform.store.failures import StoreFailure

_PAGE = Path(__file__).parent / "page"
# The labelling page's player, spectrogram and colours are this page's too.
_LABELLING = Path(str(files("cryloop_labeling.studio"))) / "inside" / "labelling_page"
_PLOTLY = Path(str(files("plotly"))) / "package_data" / "plotly.min.js"
# The browser may reach nothing but this server. Plotly compiles its shaders and inlines its styles.
_POLICY = (
    "default-src 'self'; img-src 'self' data:; "
    "script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'"
)


def application(explorer: Explorer, token: str) -> FastAPI:
    """Returns the web application that shows a project to those who have `token`."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(TokenGate, token=token, title="cryloop explore")
    _add_files(app, explorer)
    _add_questions(app, explorer)

    @app.exception_handler(UserError)
    @app.exception_handler(StoreFailure)
    @app.exception_handler(OSError)
    def refused(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 409)

    @app.exception_handler(Outdated)
    def outdated(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": "The project has changed."}, 410)

    return app


def _add_files(app: FastAPI, explorer: Explorer) -> None:
    loader = jinja2.FileSystemLoader([_PAGE, _LABELLING / "templates"])
    templates = jinja2.Environment(loader=loader, autoescape=True)

    @app.get("/")
    def page() -> Response:
        text = templates.get_template("page.html").render(name=explorer.name)
        return HTMLResponse(text, headers={"Content-Security-Policy": _POLICY})

    @app.get("/plotly.js")
    def plotly() -> Response:
        return FileResponse(_PLOTLY, headers={"Cache-Control": "private, max-age=86400"})

    app.mount("/scripts", StaticFiles(directory=_PAGE / "scripts"))
    app.mount("/labelling", StaticFiles(directory=_LABELLING / "scripts"))


def _add_questions(app: FastAPI, explorer: Explorer) -> None:
    """Adds the routes under /api. A `JSONResponse` spares FastAPI's walk over every row."""
    Shown = Annotated[Snapshot, Depends(explorer.shown)]

    def checked(snapshot: Shown, row: int) -> int:
        if not 0 <= row < len(snapshot):
            raise HTTPException(404, "There is no such clip.")
        return row

    Row = Annotated[int, Depends(checked)]

    def from_project(snapshot: Snapshot, work: Any) -> Any:
        def opened() -> Any:
            with explorer.opened() as workspace:
                return work(workspace, snapshot)

        return snapshot.once(work, opened)

    def guesses(snapshot: Snapshot) -> Guesses:
        return from_project(snapshot, guesses_of)

    @app.get("/api/clips")
    def clips(fresh: bool = False) -> Response:
        snapshot = explorer.snapshot(fresh)
        with explorer.opened() as workspace:
            queue = columns.queue_column(workspace, snapshot)
        record = snapshot.record
        x, y = columns.rounded(snapshot.layout.places).T.tolist()
        return JSONResponse(
            {
                "id": snapshot.id,
                "level": snapshot.settings.level,
                "model": record and experiments.title(record),
                "unembedded": snapshot.unembedded,
                "mostQueued": MOST_QUEUED,
                "mostGroups": voice.MOST_GROUPS,
                "colours": REGION_COLOURS,
                "measures": voice.shown_measures(),
                "x": x,
                "y": y,
                "columns": from_project(snapshot, columns.clip_columns) | {"queue": queue},
            }
        )

    @app.get("/api/{snapshot_id}/news")
    def news(_: Shown) -> bool:
        return explorer.has_news

    @app.get("/api/{snapshot_id}/guesses")
    def model_columns(snapshot: Shown) -> Response:
        return JSONResponse(columns.model_columns(snapshot, guesses(snapshot)))

    @app.get("/api/{snapshot_id}/kinds")
    def kinds(snapshot: Shown) -> Response:
        return JSONResponse(snapshot.once("kinds", lambda: views.kinds(snapshot)))

    @app.get("/api/{snapshot_id}/mistakes")
    def mistakes(snapshot: Shown) -> Response:
        views.check_clip_labels(snapshot)
        held_out = snapshot.once("held out", lambda: held_out_proba(snapshot))
        return JSONResponse(views.mistakes(snapshot, held_out))

    @app.get("/api/{snapshot_id}/suspects")
    def suspects(snapshot: Shown) -> Response:
        views.check_clip_labels(snapshot)
        return JSONResponse(snapshot.once("suspects", lambda: views.suspects(snapshot)))

    @app.get("/api/{snapshot_id}/pseudo")
    def pseudo_labels(snapshot: Shown) -> Response:
        return JSONResponse(views.pseudo_labels(snapshot, guesses(snapshot)))

    @app.get("/api/{snapshot_id}/alike/{row}")
    def alike(snapshot: Shown, row: Row) -> Response:
        return JSONResponse(views.alike(snapshot, row))

    @app.get("/api/{snapshot_id}/comparison")
    def comparison(snapshot: Shown, by: str) -> Response:
        if not (column := from_project(snapshot, columns.clip_columns).get(by)):
            raise HTTPException(404, "There is no such column.")
        by_regions = by == "label" and snapshot.level.marks_regions
        return JSONResponse(voice.compare(snapshot, column, by_regions))

    @app.get("/api/{snapshot_id}/sound/{row}")
    def sound(snapshot: Shown, row: Row) -> Response:
        return Response(wav_bytes(snapshot.wave(row)), media_type="audio/wav")

    @app.get("/api/{snapshot_id}/voice/{row}")
    def measures(snapshot: Shown, row: Row) -> Response:
        return JSONResponse(voice.voice_of(snapshot, row))

    @app.post("/api/{snapshot_id}/queue")
    def queue(
        snapshot: Shown, rows: Annotated[list[int], Body()], again: Annotated[bool, Body()] = False
    ) -> Response:
        queued = explorer.queue(snapshot, [checked(snapshot, row) for row in rows], again)
        with explorer.opened() as workspace:
            return JSONResponse({**queued, "column": columns.queue_column(workspace, snapshot)})
