"""Routes that take audio files: bounded in size and number, and deleted once answered."""

import asyncio
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message

from dulcet.errors import DulcetError, ProtocolError
from dulcet.protocols.adapter import MAX_NAME_LENGTH
from dulcet.server.background import BackgroundJobs
from dulcet.server.errors import error_response, named, shutting_down
from dulcet.server.limits import Limits
from dulcet.stream.scorer import Scorer

MAX_REQUESTS = 100
# The others wait with their bodies unread, which bounds the space taken on disk.
_ON_DISK_AT_ONCE = 8
_MAX_FIELDS, _MAX_FIELD_BYTES = 32, 2**16
_SUFFIX = re.compile(r"\.[A-Za-z0-9]{1,8}\Z")


@dataclass(frozen=True)
class UploadedFile:
    """A temporary file. `name` is the sender's, or empty, and `path` has its suffix."""

    path: Path
    name: str


@dataclass(frozen=True)
class Upload:
    """A request's files in order, and its form fields and query. The query wins."""

    files: list[UploadedFile]
    fields: dict[str, str]


Handler = Callable[[Upload], Awaitable[Response]]


class Uploads:
    """Makes the routes. A handler gives its heavy work to `jobs`.

    Args:
        refused: Is told the code of each request that fails.
    """

    def __init__(self, scorer: Scorer, limits: Limits, refused: Callable[[str], None]) -> None:
        self.jobs = BackgroundJobs(scorer)
        self.limits, self._refused = limits, refused
        self._places = asyncio.Semaphore(_ON_DISK_AT_ONCE)
        self._requests: set[asyncio.Task[Response]] = set()
        self._is_draining = False

    def route(self, path: str, handler: Handler, *, max_files: int = 1) -> Route:
        """POST of one file as the body, or of a multipart form.

        A `DulcetError` becomes a JSON reply. If the sender leaves, `handler` is cancelled.
        """

        async def endpoint(request: Request) -> Response:
            try:
                self._admit(request)
                task = asyncio.create_task(self._answer(request, handler, max_files))
                self._requests.add(task)
                task.add_done_callback(self._requests.discard)
                await asyncio.wait([task])
                if task.cancelled():
                    raise shutting_down()
                return task.result()
            except ClientDisconnect:
                return Response(status_code=400)
            except Exception as error:
                refusal = named(error)
                self._refused(refusal.code)
                return error_response(refusal)

        return Route(path, endpoint, methods=["POST"])

    def drain(self) -> list[asyncio.Task[Response]]:
        """Admit no more. Returns the requests under way."""
        self._is_draining = True
        return list(self._requests)

    async def close(self) -> None:
        for request in self._requests:
            request.cancel()
        await asyncio.gather(*self._requests, return_exceptions=True)
        await self.jobs.close()

    def _admit(self, request: Request) -> None:
        if self._is_draining:
            raise shutting_down()
        if len(self._requests) >= MAX_REQUESTS:
            raise ProtocolError(f"{MAX_REQUESTS} uploads are waiting", code="over_capacity")
        self._check_size(int(request.headers.get("content-length", 0)))

    def _check_size(self, size: int) -> None:
        if size > (most := self.limits.max_upload_bytes):
            raise ProtocolError(f"an upload has up to {most:,} bytes", code="too_large")

    async def _answer(self, request: Request, handler: Handler, max_files: int) -> Response:
        async with self._places, _folder() as folder:
            upload = await _receive(self._limited(request), folder, max_files)
            answering = asyncio.ensure_future(handler(upload))
            leaving = asyncio.create_task(_until_gone(request))
            try:
                await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
                if not answering.done():
                    raise ClientDisconnect
                return answering.result()
            finally:
                answering.cancel()
                leaving.cancel()
                await asyncio.wait([answering])

    def _limited(self, request: Request) -> Request:
        size, patience = 0, self.limits.idle_seconds

        async def receive() -> Message:
            nonlocal size
            try:
                message = await asyncio.wait_for(request.receive(), patience)
            except TimeoutError:
                raise DulcetError(f"no data for {patience:g} s", code="idle") from None
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return Request(request.scope, receive)


@asynccontextmanager
async def _folder() -> AsyncIterator[Path]:
    folder = tempfile.mkdtemp(prefix="dulcet-upload-")
    try:
        yield Path(folder)
    finally:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


async def _until_gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def _receive(request: Request, folder: Path, max_files: int) -> Upload:
    query = dict(request.query_params)
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        form = await _receive_form(request, folder, max_files)
        return Upload(form.files, form.fields | query)
    file = _place(folder, 0, query.get("filename", ""))
    with file.path.open("wb") as target:
        async for chunk in request.stream():
            await asyncio.to_thread(target.write, chunk)
    return Upload([file], query)


async def _receive_form(request: Request, folder: Path, max_files: int) -> Upload:
    upload = Upload([], {})
    try:
        async with request.form(
            max_files=max_files, max_fields=_MAX_FIELDS, max_part_size=_MAX_FIELD_BYTES
        ) as form:
            for key, part in form.multi_items():
                if not isinstance(part, UploadFile):
                    upload.fields[key] = part
                    continue
                upload.files.append(_place(folder, len(upload.files), part.filename or ""))
                with upload.files[-1].path.open("wb") as target:
                    await asyncio.to_thread(shutil.copyfileobj, part.file, target)
    except HTTPException as error:
        raise ProtocolError(f"bad form: {error.detail}") from error
    if not upload.files:
        raise ProtocolError("the form holds no file")
    return upload


def _place(folder: Path, number: int, name: str) -> UploadedFile:
    suffix = _SUFFIX.search(name)
    return UploadedFile(folder / f"{number}{suffix[0] if suffix else ''}", name[-MAX_NAME_LENGTH:])
