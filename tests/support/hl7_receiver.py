"""A hospital's receiver of signed stays, built on python-hl7, which Codalta itself does not use."""

import asyncio
import threading
from contextlib import suppress

from hl7.mllp import start_hl7_server


class Hl7Receiver:
    def __init__(self, tls=None):
        self.messages = []
        # Given a message, returns the answer, or None to hang up.
        self.answer = lambda message: message.create_ack()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        serving = start_hl7_server(self._serve, "127.0.0.1", 0, encoding="utf-8", ssl=tls)
        self._server = asyncio.run_coroutine_threadsafe(serving, self._loop).result()
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _close(self):
        # A connection that is still being accepted when the server closes would never be closed.
        await asyncio.sleep(0.01)
        while serving := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.gather(*serving, return_exceptions=True)
        self._server.close()

    async def _serve(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, OSError):
            self.messages.append(message := await reader.readmessage())
            if answer := self.answer(message):
                writer.writemessage(answer)
                await writer.drain()
        writer.close()
        with suppress(OSError):
            await writer.wait_closed()


def fields(message, name, *positions):
    """Those fields of each segment of that name, as they were sent."""
    own = [segment for segment in message if str(segment[0]) == name]
    return [tuple(str(segment[at]) if at < len(segment) else "" for at in positions) for segment in own]
