"""Running a cascade on members that are functions, so that the calls are really saved."""

import asyncio
import inspect
import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.errors import DescantError, cause_of, listing, require_count
from descant.fusion.cascade import Cascade, Walk
from descant.metrics import Decision
from descant.panel import Panel, Schema
from descant.panel.layout import Source
from descant.reading.encoding import encode, placeholder
from descant.reading.labels import ClassIndex
from descant.reading.sources import load_member
from descant.tables.columns import as_series
from descant.tables.table import Table

Functions = Mapping[str, Callable[[Any], Any]]


@dataclass(frozen=True, eq=False)
class CascadeRun:
    """What a cascade answered, with an entry for each case."""

    predictions: Array
    #: (cases, classes), in the order of the blend's classes.
    probabilities: Array
    #: How many members were called, those that failed included.
    calls: Array
    #: Whether the case is still too unsure, or no member answered it.
    to_person: Array
    #: For each member, the cases on which it failed or gave no usable answer, each with the cause.
    failures: dict[str, dict[int, str]]


class Caller:
    """Hands out the batches that each stage needs, and takes their answers."""

    def __init__(
        self, cascade: Cascade, schema: Schema, functions: Functions, cases: Any, batch_size: int
    ) -> None:
        if missing := [name for name in cascade.members if not callable(functions.get(name))]:
            raise DescantError(
                f"give a function for each member: there is none for {listing(missing)}"
            )
        if isinstance(cases, str | Mapping) or not hasattr(cases, "__len__"):
            raise DescantError(
                "the cases must be a list, an array or a table, with an entry for each"
            )
        self._blank, self._size = placeholder(schema), require_count("batch_size", batch_size)
        self._functions, self._cases, self._failures = functions, cases, dict[str, dict[int, str]]()
        self._walk = Walk(cascade, self._blank.kind, self._blank.output_shape, len(cases))

    def run(self, decision: Decision, concurrency: int) -> CascadeRun:
        """Plain functions are called in this thread. Async ones share one loop, in a thread of its own."""
        # This thread may be running a loop already, as a notebook's does.
        with ThreadPoolExecutor(1) as thread:
            runner = asyncio.Runner()
            try:
                for function, batches in self._stages():
                    if _is_async(function):
                        work = self._gather(function, batches, concurrency)
                        self._advance(batches, thread.submit(runner.run, work).result())
                        continue
                    answers = [self._call(function, rows) for rows in batches]
                    if any(map(inspect.isawaitable, answers)):
                        answers = thread.submit(
                            runner.run, _all_awaited(answers, concurrency)
                        ).result()
                    self._advance(batches, answers)
            finally:
                thread.submit(runner.close).result()
        return self._result(decision)

    async def run_async(self, decision: Decision, concurrency: int) -> CascadeRun:
        for function, batches in self._stages():
            self._advance(batches, await self._gather(function, batches, concurrency))
        return self._result(decision)

    def _stages(self) -> Iterator[tuple[Callable[[Any], Any], list[Array]]]:
        while not (walk := self._walk).finished:
            starts = range(0, len(walk.open), self._size)
            yield self._functions[walk.member], [walk.open[i : i + self._size] for i in starts]

    def _call(self, function: Callable[[Any], Any], rows: Array) -> Any:
        batch = _rows_of(self._cases, rows)
        try:
            return function(batch)
        except Exception as error:  # A member may fail in any way, and the others must go on.
            return error

    async def _gather(
        self, function: Callable[[Any], Any], batches: list[Array], concurrency: int
    ) -> list[Any]:
        async def call(rows: Array) -> Any:
            if _is_async(function):
                return await _awaited(self._call(function, rows))
            return await _awaited(await asyncio.to_thread(self._call, function, rows))

        return await _all_awaited([call(rows) for rows in batches], concurrency)

    def _advance(self, batches: list[Array], answers: list[Any]) -> None:
        self._walk.advance(np.concatenate(list(map(self._values, batches, answers))))

    def _values(self, rows: Array, answers: Any) -> Array:
        """The member's values for a batch. One that cannot be read is read case by case."""
        name, blank = self._walk.member, self._blank
        try:
            if isinstance(answers, Exception):
                raise answers
            answers = answers.to_numpy() if hasattr(answers, "columns") else answers
            if (
                isinstance(answers, str)
                or not hasattr(answers, "__len__")
                or len(answers) != len(rows)
            ):
                raise DescantError(
                    f"expected a list with an answer for each of the {len(rows)} cases"
                )
            try:
                values = _encoded(blank.schema.select([name]), answers)
            except (ValueError, TypeError, pl.exceptions.PolarsError):
                if len(rows) == 1:
                    raise
                return np.concatenate(
                    [self._values(rows[i : i + 1], [x]) for i, x in enumerate(answers)]
                )
        except Exception as error:
            self._failures.setdefault(name, {}).update(
                dict.fromkeys(rows.tolist(), cause_of(error))
            )
            return blank.values[0].repeat(len(rows), axis=0)
        for row in rows[~blank.kind.present(values, blank.output_shape)].tolist():
            self._failures.setdefault(name, {})[row] = "it gave none of the classes"
        return values

    def _result(self, decision: Decision) -> CascadeRun:
        walk = self._walk
        for name, failed in self._failures.items():
            cause = next(iter(failed.values()))
            warnings.warn(
                f"{name!r} gave no answer for {len(failed):,} cases: {cause}", stacklevel=4
            )
        if len(walk.output) and not walk.answered.any():
            causes = (f"{name}: {next(iter(own.values()))}" for name, own in self._failures.items())
            raise DescantError(f"no member answered any case. {'; '.join(causes)}")
        return CascadeRun(
            decision.answers(self._blank, walk.output), walk.shape.per_class(walk.output), walk.calls,
            walk.unsure | (walk.answered == 0), self._failures,
        )  # fmt: skip


def _is_async(function: Callable[[Any], Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


async def _awaited(answer: Any) -> Any:
    try:
        return await answer if inspect.isawaitable(answer) else answer
    except Exception as error:
        return error


async def _all_awaited(answers: Sequence[Awaitable[Any] | object], concurrency: int) -> list[Any]:
    slots = asyncio.Semaphore(require_count("concurrency", concurrency))

    async def one(answer: object) -> Any:
        async with slots:
            return await _awaited(answer)

    return await asyncio.gather(*map(one, answers))


def _rows_of(cases: Any, rows: Array) -> Any:
    if isinstance(cases, Sequence):
        return [cases[row] for row in rows.tolist()]
    if hasattr(cases, "iloc"):
        return cases.iloc[rows]
    return cases.take(rows) if hasattr(cases, "num_rows") else cases[rows]


def _encoded(schema: Schema, answers: Any) -> Array:
    """One member's answers: labels, probabilities, or pairs of a label and its confidence."""
    (name,), classes = schema.members, ClassIndex(schema.classes)
    source: Source | None = schema.layout.members.get(name) if schema.layout else None
    first = next(iter(answers))
    if isinstance(first, Mapping):
        by_class = [{classes.find(label): p for label, p in answer.items()} for answer in answers]
        answers = [[own.get(k, 0) for k in range(len(schema.classes))] for own in by_class]
    elif source and source.form in ("confidence", "percent", "log_confidence"):
        pairs = [
            answer if isinstance(answer, tuple | list) else (answer, None) for answer in answers
        ]
        columns = zip(("label", "confidence"), zip(*pairs, strict=True), strict=True)
        table = Table.of(
            pl.DataFrame({c: as_series(list(x), c) for c, x in columns}), "its answers"
        )
        member = load_member(table, name, replace(source, columns=tuple(table.names)), classes, [])
        return encode(schema, [member], len(pairs), None, {}, []).values[0]
    named = schema.classes if np.ndim(answers) == 2 else None
    return Panel.from_arrays({name: answers}, classes=named, schema=schema).values[0]
