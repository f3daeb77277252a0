"""uvicorn, set up with the service's limits."""

import asyncio
import socket

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from codalta.errors import InputError
from codalta_worker.settings import Settings
from codalta_worker.web.app import create_app
from codalta_worker.web.service import Service

_CLOSING_SECONDS = 10
# Probes, scrapes and browsers hold connections too.
_SPARE_CONNECTIONS = 64


def create_server(service: Service) -> uvicorn.Server:
    settings = service.settings
    config = uvicorn.Config(
        create_app(service),
        log_config=None,
        # A path or a query may name a document.
        access_log=False,
        server_header=False,
        http=_impatient_protocol(settings.message_seconds),
        ws="none",
        limit_concurrency=settings.max_connections + _SPARE_CONNECTIONS,
        timeout_graceful_shutdown=_CLOSING_SECONDS,
        ssl_certfile=settings.http_tls_certificate,
        ssl_keyfile=settings.http_tls_key,
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(f"the HTTP certificate or key is unusable: {error.strerror}") from None
    return uvicorn.Server(config)


def bind(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.http_port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen for HTTP on {settings.host}:{settings.http_port}: {error.strerror}") from None
    # Connections inherit it. asyncio does not set it for this kind of socket, and each answer would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _impatient_protocol(seconds: float) -> type[H11Protocol]:
    """A protocol that closes idle connections. uvicorn waits for headers for ever, so they would use up the limit."""

    class ImpatientProtocol(H11Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._patience = self.loop.call_later(seconds, self._close_if_unused)

        def on_response_complete(self) -> None:
            self._patience.cancel()
            self._patience = self.loop.call_later(seconds, self._close_if_unused)
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._patience.cancel()
            super().connection_lost(exc)

        def _close_if_unused(self) -> None:
            if self.cycle is None or self.cycle.response_complete:
                self.transport.close()

    return ImpatientProtocol
