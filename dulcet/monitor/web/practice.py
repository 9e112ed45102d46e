"""The practice page's routes. They keep nothing, and tell the monitor nothing.

The page holds its takes, and sends their results back to have them compared.
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from dulcet.coach.analysis import coach_take
from dulcet.coach.report import TAKES_STYLESHEET, render_takes
from dulcet.coach.take import Take
from dulcet.errors import ModelError, ProtocolError
from dulcet.features.aligned import AlignedSet
from dulcet.server.uploads import Upload, UploadedFile, Uploads
from dulcet.stream.scorer import Scorer

MAX_TAKES = 8
_MAX_RESULTS_BYTES = 4 * 2**20


def practice_routes(uploads: Uploads) -> list[Route]:
    async def take(upload: Upload) -> Response:
        script, seconds = upload.fields.get("script", ""), uploads.limits.max_upload_seconds
        result = await uploads.jobs.run(_coach, upload.files[0], script, seconds)
        return Response(result, media_type="application/json")

    async def report(upload: Upload) -> Response:
        return HTMLResponse(await uploads.jobs.run(_render, upload.files[0].path))

    return [
        uploads.route("/api/practice/take", take),
        uploads.route("/api/practice/report", report),
        Route("/api/practice/takes.css", lambda _: FileResponse(TAKES_STYLESHEET)),
    ]


def _coach(scorer: Scorer, file: UploadedFile, script: str, max_seconds: float) -> bytes:
    words, notes = None, []
    if script.strip():
        try:
            AlignedSet().load()
        except ModelError:
            notes.append("The script was not checked: this server lacks the align extra.")
        else:
            words = script
    name = file.name or "the upload"
    take = coach_take(scorer, file.path, name=name, script=words, max_seconds=max_seconds)
    return msgspec.json.encode(replace(take, notes=[*take.notes, *notes]))


def _render(scorer: Scorer, results: Path) -> str:
    if results.stat().st_size > _MAX_RESULTS_BYTES:
        raise ProtocolError(f"results have up to {_MAX_RESULTS_BYTES:,} bytes", code="too_large")
    kind = Annotated[list[Take], msgspec.Meta(max_length=MAX_TAKES)]
    try:
        return render_takes(msgspec.json.decode(results.read_bytes(), type=kind), scorer.card)
    except (msgspec.DecodeError, ArithmeticError, TypeError, ValueError) as error:
        raise ProtocolError(f"these are not results of takes: {error}") from error
