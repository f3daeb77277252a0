"""MLLP: its framing, a listener on asyncio streams, and a small client."""

import asyncio
import logging
import re
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from codalta.errors import InputError
from codalta_integrations.hl7v2.ack import acknowledge
from codalta_integrations.hl7v2.encoding import MAX_HEADER_BYTES
from codalta_integrations.hl7v2.inbound.events import envelope_of, read_message
from codalta_integrations.intake import Fault, IntakeOptions, IntakeOutcome, RefusalError, Refused

logger = logging.getLogger(__name__)

# Runs in a thread, and returns only once the submission is stored. A RefusalError gives a negative ACK. Any other error
# closes the connection with no ACK, so that the sender tries again: many do not retry after a negative one.
Handler = Callable[[IntakeOutcome], None]

_READ_BYTES = 1 << 16
_CLOSING_SECONDS = 5
_START, _END = b"\x0b", b"\x1c"
# An end byte that is followed by text is part of the message. Cutting there would store half a report.
_ENDING = re.compile(rb"\x1c(?![^\x00\x0b\x1c\r\n])")
_PADDING = re.compile(rb"[\x00\x0b\x1c\r\n\t ]*")


def frame(message: bytes) -> bytes:
    return _START + message + _END + b"\r"


@dataclass(frozen=True, slots=True)
class Frame:
    data: bytes
    # If set, `data` is only the frame's beginning, which is enough to build a negative ACK.
    oversized: bool = False


class Deframer:
    """Cuts a byte stream into frames. It tolerates doubled or missing start bytes, and blanks between frames."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._buffer = bytearray()
        self._discarding = False

    @property
    def inside_frame(self) -> bool:
        return bool(self._buffer) or self._discarding

    def feed(self, data: bytes) -> list[Frame]:
        frames = []
        for index, piece in enumerate(_ENDING.split(data)):
            if index:
                if self._buffer:
                    # A sender that gave up on a frame starts again without ending it.
                    restart = self._buffer.rfind(_START + b"MSH") + 1
                    frames.append(Frame(bytes(self._buffer[restart:])))
                self._buffer.clear()
                self._discarding = False
            if not self._discarding:
                self._append(piece)
            if len(self._buffer) > self._max_bytes:
                frames.append(Frame(bytes(self._buffer[:MAX_HEADER_BYTES]), oversized=True))
                self._buffer.clear()
                self._discarding = True
        return frames

    def _append(self, piece: bytes) -> None:
        padding = None if self._buffer else _PADDING.match(piece)
        self._buffer += piece[padding.end() :] if padding else piece


@dataclass(frozen=True, kw_only=True, slots=True)
class TlsOptions:
    certificate: Path
    key: Path
    # When set, a sender must present a certificate that this authority signed.
    client_ca: Path | None = None

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.certificate, self.key, password="")
            if self.client_ca:
                context.load_verify_locations(self.client_ca)
                context.verify_mode = ssl.CERT_REQUIRED
        except OSError as error:
            raise InputError(f"the MLLP certificate, key or client authority is unusable: {error.strerror}") from None
        return context


@dataclass(frozen=True, kw_only=True, slots=True)
class MllpOptions:
    host: str = "127.0.0.1"
    port: int = 2575
    max_frame_bytes: int = 16_000_000
    max_connections: int = 64
    idle_seconds: float = 3600
    frame_seconds: float = 60
    tls: TlsOptions | None = None


@asynccontextmanager
async def listen(
    handler: Handler, options: MllpOptions, intake: IntakeOptions, on_limit: Callable[[str], None] | None = None
) -> AsyncIterator[int]:
    """Listen, and yield the bound port. `on_limit` gets "connections", "idle" or "slow_frame" when a limit is hit."""
    listener = _Listener(handler, options, intake, on_limit)
    tls = options.tls.context() if options.tls else None
    try:
        server = await asyncio.start_server(listener.accept, options.host, options.port, ssl=tls)
    except OSError as error:
        raise InputError(f"cannot listen for MLLP on {options.host}:{options.port}: {error.strerror}") from None
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        await listener.close()


class _Listener:
    def __init__(
        self, handler: Handler, options: MllpOptions, intake: IntakeOptions, on_limit: Callable[[str], None] | None
    ) -> None:
        self._handler = handler
        self._options = options
        self._intake = intake
        self._on_limit = on_limit
        self._connections: set[asyncio.Task[None]] = set()
        self._answering: set[asyncio.Task[None]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= self._options.max_connections:
            self._report("connections")
            writer.transport.abort()
            return
        # Without keep-alive, a connection that a firewall has dropped would count against the limit for ever.
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)
        task.add_done_callback(lambda _: writer.transport.abort())

    async def close(self) -> None:
        """Close every connection, after answering the messages that are being stored."""
        if self._answering:
            await asyncio.wait(self._answering, timeout=_CLOSING_SECONDS)
        tasks = self._connections | self._answering
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            async for received in self._frames(reader):
                answering = asyncio.create_task(self._answer(received, writer))
                self._answering.add(answering)
                answering.add_done_callback(self._answering.discard)
                await answering
        except Exception as error:
            # The error's own text may quote the message.
            logger.warning("MLLP connection closed without an answer: %s", type(error).__name__)
        writer.close()
        with suppress(OSError):
            await asyncio.wait_for(writer.wait_closed(), _CLOSING_SECONDS)

    async def _frames(self, reader: asyncio.StreamReader) -> AsyncIterator[Frame]:
        deframer = Deframer(self._options.max_frame_bytes)
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._options.idle_seconds
        while True:
            try:
                async with asyncio.timeout_at(deadline):
                    data = await reader.read(_READ_BYTES)
            except TimeoutError:
                self._report("slow_frame" if deframer.inside_frame else "idle")
                return
            except ConnectionError:
                return
            if not data:
                return
            was_inside = deframer.inside_frame
            frames = deframer.feed(data)
            for received in frames:
                yield received
            if not deframer.inside_frame:
                deadline = clock() + self._options.idle_seconds
            elif frames or not was_inside:
                deadline = clock() + self._options.frame_seconds

    async def _answer(self, received: Frame, writer: asyncio.StreamWriter) -> None:
        if ack := await asyncio.to_thread(self._take, received):
            writer.write(frame(ack))
            async with asyncio.timeout(self._options.frame_seconds):
                await writer.drain()

    def _take(self, received: Frame) -> bytes | None:
        outcome: IntakeOutcome
        if received.oversized:
            reason = f"the message is larger than {self._options.max_frame_bytes:,} bytes"
            outcome = Refused(
                cause=Fault.TOO_LARGE, reason=reason, envelope=envelope_of(received.data, Fault.TOO_LARGE)
            )
        else:
            outcome = read_message(received.data, self._intake)
        try:
            self._handler(outcome)
        except RefusalError as error:
            outcome = error.refused
        return acknowledge(received.data, outcome)

    def _report(self, limit: str) -> None:
        logger.info("MLLP connection closed at a limit: %s", limit)
        if self._on_limit:
            self._on_limit(limit)


def send(
    messages: Iterable[bytes], host: str, port: int, timeout_seconds: float = 30, tls: ssl.SSLContext | None = None
) -> list[bytes]:
    """Sends each message over one connection and waits for its acknowledgement, for `timeout_seconds` each."""
    acknowledgements = []
    deframer = Deframer(_READ_BYTES)
    with (
        socket.create_connection((host, port), timeout_seconds) as plain,
        tls.wrap_socket(plain, server_hostname=host) if tls else plain as connection,
    ):
        for message in messages:
            deadline = time.monotonic() + timeout_seconds
            connection.settimeout(timeout_seconds)
            connection.sendall(frame(message))
            frames: list[Frame] = []
            while not frames:
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                connection.settimeout(left)
                if not (data := connection.recv(_READ_BYTES)):
                    raise ConnectionError("the listener closed the connection without an acknowledgement")
                frames = deframer.feed(data)
            acknowledgements.append(frames[0].data)
    return acknowledgements
