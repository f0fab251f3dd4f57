"""The one thread on which all watches wait for their sockets and timers."""

from __future__ import annotations

import asyncio
import functools
import os
import socket
import threading

_STARTING = threading.Lock()


def event_loop() -> asyncio.AbstractEventLoop:
    """This process's loop, running. Nothing that may block is done on it."""
    with _STARTING:
        return _loop_of(os.getpid())  # a thread does not survive a fork


@functools.cache
def _loop_of(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.SelectorEventLoop()
    threading.Thread(target=loop.run_forever, name="watches", daemon=True).start()
    return loop


class Sleeper:
    """The sleep of one coroutine on the `event_loop`, which any thread may cut short."""

    def __init__(self) -> None:
        self._loop = event_loop()
        self._sleep: asyncio.Future[None] | None = None
        self._is_woken = False

    async def sleep(self, seconds: float, or_readable: socket.socket | None = None) -> None:
        """Wait that long, or until a socket has something to read."""
        self._sleep = self._loop.create_future()
        timer = self._loop.call_later(seconds, self._end_sleep)
        if or_readable is not None:
            self._loop.add_reader(or_readable, self._end_sleep)
        try:
            if not self._is_woken:
                await self._sleep
        finally:
            self._is_woken = False
            timer.cancel()
            if or_readable is not None:
                self._loop.remove_reader(or_readable)

    def wake(self) -> None:
        """End the present sleep, or else the next."""
        self._loop.call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        self._is_woken = True
        self._end_sleep()

    def _end_sleep(self) -> None:
        if self._sleep and not self._sleep.done():
            self._sleep.set_result(None)
