"""Sharing one write to disk among the requests that arrive together."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from descant.errors import DescantError
from descant.online.ledger import Ledger

T = TypeVar("T")


class GroupCommit:
    """Runs work on the event loop's own thread, so no request ever sees an uncommitted state."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
        #: Whether the last write failed.
        self.failing = False

    async def __call__(self, work: Callable[[], T]) -> T:
        """The result of the work, once it is durable."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit)
        self._waiting.append((work, future := loop.create_future()))
        result = await future
        if isinstance(result, Exception):
            raise result
        return result

    def _commit(self) -> None:
        group, self._waiting = self._waiting, []
        try:
            with self._ledger.transaction() as wrote:
                results = [_attempt(work) for work, _ in group]
            self.failing &= not wrote()
        except Exception as error:
            results, self.failing = [error] * len(group), True
        for (_, future), result in zip(group, results, strict=True):
            if not future.cancelled():
                future.set_result(result)


def _attempt(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except DescantError as refusal:
        return refusal
