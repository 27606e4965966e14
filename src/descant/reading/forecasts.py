"""Panels of quantiles, from a hub's files, Nixtla's frames, or columns such as member:0.9."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from descant.aliases import Array
from descant.errors import DescantError, argument, listing
from descant.panel import Panel, Schema
from descant.panel.layout import Column, ForecastLayout, Layout, Role
from descant.panel.quantiles import centre, completed, median_of
from descant.reading import forecast_tables as one_table
from descant.reading import names as known
from descant.reading.alignment import filled, prepared
from descant.reading.encoding import allocate, check_size
from descant.reading.forecast_cases import (
    fitting_values,
    joined_cases,
    joined_truth,
    one_origin_a_round,
    require_same_quantity,
    truth_table_of,
)
from descant.reading.forecast_tables import Forecasts
from descant.reading.forecast_time import (
    key_times,
    named_like,
    times_and_origins,
)
from descant.reading.quantiles import as_points, quantile_panel
from descant.reading.roles import Options, each, matches
from descant.reading.ties import looks_like_truth
from descant.tables.columns import as_numbers
from descant.tables.table import Table, folded, no_such_column

#: A level is kept if at least this share of the members give it. Chosen by judgement.
_USUAL_LEVEL = 0.25


def holds_forecasts(tables: Sequence[Table], truth_table: Table | None, options: Options) -> bool:
    """Whether the tables are a hub's, or most of their members give quantiles."""
    if options.task in ("classification", "ratings"):
        return False
    if one_table.long_columns(tables[0]) or options.task == "quantiles":
        return True
    tables = [t.only(n for n in t.names if not matches(n, *each(options.ignore))) for t in tables]
    found = [one_table.level_columns(table.names) for table in tables]
    levels = {level for members in found for own in members.values() for level in own}
    if len(levels) < 2:
        return False
    if options.task == "regression":  # Nixtla's frames have a column for the point forecast itself.
        return not any(t.find(m) for t, members in zip(tables, found, strict=True) for m in members)
    for table in filter(None, (truth_table, *tables)):
        # Columns such as member:0.5 may be the probabilities of classes that are fractions.
        truth = table[name] if (name := table.find(options.target)) else pl.Series()
        if (
            truth.dtype.is_float()
            and truth.count()
            and set(truth.drop_nulls().unique().head(100)) <= levels
        ):
            return False
    points = sum(
        len(one_table.point_members(table, options)) if members else 1
        for table, members in zip(tables, found, strict=True)
    )
    return sum(map(len, found)) > points


def from_forecasts(
    tables: Sequence[Table], truth_table: Table | None, options: Options, like: Schema | None = None
) -> Panel:
    """With `like`, the levels and the rows are chosen as they were for that schema."""
    notes, saved = list[str](), like.layout.forecasts if like and like.layout else None
    chosen, options = _asked_target(tables, truth_table, options)
    chosen = saved.chosen if saved else chosen
    parts = _parts(tables, options, chosen, saved, notes)
    if like is None and truth_table is None and options.target is None:
        for table in (part.table for part in parts):
            if (name := named_like(table, known.OBSERVED)) and table[name].count():
                raise looks_like_truth(table, name)
    keys, cases, numbers = joined_cases(parts)
    origin, time = key_times(keys, options)
    if origin and time and (rounds := one_origin_a_round(parts, cases, numbers, origin, time)):
        keys, cases, numbers = keys[rounds[0]], cases[rounds[0]], rounds[1]
        notes.append(
            f"Members date some rounds differently in {origin!r}. The latest date is used."
        )
    levels = (like.levels or (0.5,)) if like else _usual_levels(parts, notes)
    members, values = _grid(parts, numbers, len(keys), levels, notes)
    described = _described(parts, numbers, len(keys), options)

    horizon = next((name for name in keys.columns if known.fits(name, known.HORIZON)), None)
    truth_table = truth_table and truth_table_of(truth_table, parts[0].layout.output_type, notes)
    timing = times_and_origins(cases, origin, time, horizon, truth_table, notes)
    series = tuple(name for name in keys.columns if name not in (origin, time, horizon))
    kept = np.all([column.is_not_null().to_numpy() for column in timing.values()], axis=0)
    kept = kept & np.ones(len(keys), bool)
    if not kept.all() and truth_table is None and options.target is None:
        timing, kept = {}, np.ones(len(keys), bool)  # Only learning from the truth needs dates.
    if not kept.all():
        notes.append(
            f"Left out forecasts with no date, such as those of a peak: {(~kept).sum():,}."
        )
    truth, target = described.pop("target", None), options.target
    if truth_table is not None:
        if time is None and "times" in timing:
            cases = cases.with_columns(timing["times"].alias(time := "date"))
        observed, target, on = joined_truth(cases, time, truth_table, options, notes)
        truth = pl.Series(target, observed, nan_to_null=True)
        things = [n for n in series if keys[n].n_unique() > 1 and (n not in on or n == "target")]
        forecast = median_of(centre(values, levels)) if things else observed
        for name in things:
            names = keys[name].cast(pl.String)
            own = fitting_values(names, observed, forecast)
            own = (
                sorted(names.filter(~np.isnan(observed)).drop_nulls().unique())
                if name in on
                else own
            )
            kept &= names.is_in(own).fill_null(False).to_numpy()
            if others := sorted(set(names.drop_nulls()) - set(own)):
                chosen = chosen | {name: tuple(own)}
                how = "is of" if name in on else "fits only"
                notes.append(f"Left out {name} {listing(others)}: the truth {how} {listing(own)}.")
        _require_one_thing(
            cases.filter(kept), [*on, *filter(None, (origin, time, horizon))], things
        )
    elif target is not None and truth is None:
        raise no_such_column(target, argument("target"), tables)
    for name in (name for name in series if folded(name) == "target"):
        notes.append(f"The targets used are {listing(keys[name].filter(kept).unique().sort())}.")

    suffixes = {level: text for part in parts[::-1] for level, text in part.suffixes.items()}
    forecasts = replace(
        parts[0].layout, series=series, horizon=horizon, chosen=chosen,
        suffixes=tuple(suffixes.get(x, f":{x:g}") for x in levels) if suffixes else (),
    )  # fmt: skip
    sources = {name: source for part in parts[::-1] for name, source in part.sources.items()}
    roles: dict[str | None, Role] = {origin: "origin", time: "time"}
    columns = _columns(parts[0], roles, truth_table, target if truth is not None else None)
    layout = Layout(
        "quantiles", "the members give quantiles", {name: sources[name] for name in members},
        columns, tuple(keys.columns), forecasts=forecasts,
    )  # fmt: skip
    schema = Schema("quantiles", members, target_name=target, layout=layout, levels=levels)
    if not kept.any():
        raise DescantError(f"{tables[0].source} has no forecast with a date")
    per_case = {role: c.filter(kept) for role, c in (timing | described).items()}
    truth = truth if truth is None else truth.filter(kept)
    values = values if kept.all() else values[:, kept]
    panel = quantile_panel(schema, values, truth, per_case, notes)
    require_same_quantity(panel)
    panel = replace(panel, keys=keys.filter(kept) if keys.width else None)
    points = options.task == "regression" or forecasts.output_type != "quantile"
    return as_points(panel) if (not like.levels if like else points) else panel


def _asked_target(
    tables: Sequence[Table], truth_table: Table | None, options: Options
) -> tuple[dict[str, tuple[str, ...]], Options]:
    """`target` may name one of the things that a hub forecasts, and not a column."""
    if options.target and not any(t.find(options.target) for t in (*tables, truth_table) if t):
        for table in tables:
            name = table.find("target")
            for value in table.profile(name).counts if name else ():
                if folded(str(value)) == folded(options.target):
                    return {str(name): (str(value),)}, replace(options, target=None)
    return {}, options


def _parts(
    tables: Sequence[Table], options: Options, chosen: dict[str, tuple[str, ...]],
    saved: ForecastLayout | None, notes: list[str],
) -> list[Forecasts]:  # fmt: skip
    """Each table's forecasts by the members that are wanted."""
    tables, ignored = prepared(tables, replace(options, target=None))
    tables = [_chosen_rows(filled(table), chosen) for table in tables if table.height]
    if chosen and not any(table.height for table in tables):
        name, values = next(iter(chosen.items()))
        raise DescantError(f"the blend is for the {name} {listing(values)}, which no row has")
    long = [one_table.long_columns(table) for table in tables]
    pairs = [(table, columns) for table, columns in zip(tables, long, strict=True) if table.height]
    types = {x for table, c in pairs if c for x in one_table.output_types(table, c.type)}
    usable = [saved.output_type] if saved and saved.columns else one_table.OUTPUT_TYPES
    used = next((name for name in usable if name in types), "quantile")
    if types and used not in types:
        raise DescantError(f"the output types are {listing(sorted(types))}, not {listing(usable)}")
    if others := sorted(types - {used}):
        notes.append(f"The output type {used!r} is used, and {listing(others)} left out.")
    parts = [
        one_table.long_forecasts(table, columns, used, options)
        if columns
        else one_table.wide_forecasts(table, options)
        for table, columns in pairs
    ]
    notes += list(dict.fromkeys(note for table in tables for note in table.notes))[:10]
    if unread := [part.table.source for part in parts if part and not part.blocks]:
        notes.append(f"Left out {listing(unread)}: no quantiles were found there.")
    if point_only := [name for part in parts if part for name in part.point_only]:
        cure = argument("task", "regression")
        notes.append(
            f"Left out {listing(point_only)}, with no interval. {cure} blends point forecasts."
        )
    names, only = [name for part in parts if part for name in part.sources], each(options.only)
    for option, patterns in (("ignore", ignored), ("only", only)):
        for pattern in (p for p in patterns if not any(matches(name, p) for name in names)):
            raise DescantError(
                f"{argument(option)}: there is no member or column {pattern!r}. "
                f"The members are {listing(dict.fromkeys(names), 12)}"
            )
    wanted = {
        n for n in names if matches(n, *only or [n]) and not matches(n, *each(options.ignore))
    }
    found = [replace(p, blocks=[b for b in p.blocks if b.member in wanted]) for p in parts if p]
    if not any(part.blocks for part in found):
        raise DescantError(
            "no member gives quantiles. Name their columns like member:0.9 or Model-lo-80, or give a "
            "hub's table with output_type, output_type_id and value"
        )
    return [part for part in found if part.blocks]


def _chosen_rows(table: Table, chosen: dict[str, tuple[str, ...]]) -> Table:
    for name, values in chosen.items():
        if own := table.find(name):
            table = table.take(
                table.as_typed(own).cast(pl.String).is_in(values).arg_true().to_numpy()
            )
    return table


def _usual_levels(parts: Sequence[Forecasts], notes: list[str]) -> tuple[float, ...]:
    given = defaultdict[str, set[float]](set)
    for block in (block for part in parts for block in part.blocks):
        given[block.member].update(block.levels)
    counts = Counter(level for own in given.values() for level in own)
    least = min(_USUAL_LEVEL * len(given), sorted(counts.values())[-min(2, len(counts))])
    if rare := sorted(level for level, count in counts.items() if count < least):
        notes.append(f"Few members give the levels {listing(rare)}, so they are not forecast.")
    return tuple(sorted(set(counts) - set(rare)))


def _grid(
    parts: Sequence[Forecasts], numbers: Sequence[Array], n_cases: int, levels: tuple[float, ...],
    notes: list[str],
) -> tuple[tuple[str, ...], Array]:  # fmt: skip
    """The members, and (members, cases, levels)."""
    places = {n: i for i, n in enumerate(dict.fromkeys(b.member for p in parts for b in p.blocks))}
    check_size(len(places), n_cases)
    values, partial, crossed = (
        allocate((len(places), n_cases, len(levels)), np.float64),
        set(),
        set(),
    )
    values.fill(np.nan)
    for part, number in zip(parts, numbers, strict=True):
        for member, cases, own, rows in part.blocks:
            new, before = completed(rows, own, levels), values[places[member], number[cases]]
            if (np.abs(new - before) > 0).any():
                raise DescantError(
                    f"{part.table.source}: {member!r} forecasts a case a second time, and differently. "
                    "Keep one of its forecasts, or give the members different names"
                )
            values[places[member], number[cases]] = np.where(np.isnan(new), before, new)
            partial |= {member} if not set(levels) <= set(own) else set()
            crossed |= {member} if (rows[:, 1:] < rows[:, :-1]).any() else set()
    if partial:
        notes.append(
            f"Levels that {listing(sorted(partial))} lack are interpolated from their others."
        )
    if crossed:
        notes.append(f"The quantiles of {listing(sorted(crossed))} cross, and were sorted.")
    if len(places) > 1 and len(parts[0].key) and (~np.isnan(values[..., 0])).sum(axis=0).max() == 1:
        raise DescantError(
            f"no two members forecast the same case, where a case is {listing(parts[0].key, 12)}. "
            f"Leave out any column that differs by member with {argument('ignore')}"
        )
    return tuple(places), values


def _described(
    parts: Sequence[Forecasts], numbers: Sequence[Array], n_cases: int, options: Options
) -> dict[str, pl.Series]:
    """The truth, weights and the like that the tables of forecasts hold themselves."""
    found = {}
    for option, name in options.named().items():
        holders = [(p.table, n) for p, n in zip(parts, numbers, strict=True) if p.table.find(name)]
        columns = [table[str(table.find(name))] for table, _ in holders]
        if option in ("time", "origin") or not columns:
            continue
        if option == "target":
            if folded(name) in map(folded, parts[0].key):
                continue
            columns = [pl.Series(as_numbers(c, "the truth"), nan_to_null=True) for c in columns]
        every = pl.concat([c.alias("value").to_frame() for c in columns], how="vertical_relaxed")
        every = every.with_columns(case=np.concatenate([n for _, n in holders])).drop_nulls()
        column = every["value"].clear(n_cases).scatter(every["case"], every["value"]).alias(name)
        given, kept = every["value"], column.gather(every["case"])
        if (
            (given - kept).abs() > 1e-5 * given.abs() if option == "target" else given != kept
        ).any():
            raise DescantError(f"the files disagree about {name!r}. Check that they are of one run")
        found[option if option == "target" else f"{option}s"] = column
    return found


def _require_one_thing(cases: pl.DataFrame, columns: Sequence[str], things: Sequence[str]) -> None:
    if things and cases.select(list(dict.fromkeys(columns))).is_duplicated().any():
        name = next((name for name in things if name not in columns), things[0])
        cure = f", or choose one with {argument('target')}" if folded(name) == "target" else ""
        raise DescantError(
            f"the truth could be of any {name} among {listing(cases[name].unique().sort())}. "
            f"Add the column {name!r} to the table of truths{cure}"
        )


def _columns(
    part: Forecasts, roles: dict[str | None, Role], truth_table: Table | None, target: str | None
) -> tuple[Column, ...]:
    """The roles of the first table's columns, and the truth's."""
    reasons = {"origin": "it is when the forecast was made", "time": "it is the time forecast"}
    file, source = part.table.stem, next(iter(part.sources.values()))
    columns = (
        [Column((truth_table or part.table).stem, target, "truth", "as asked")] if target else []
    )
    for name in part.key:
        role = roles.get(name, "key")
        columns.append(Column(file, name, role, reasons.get(role, "it identifies the case")))
    if source.member_column:
        columns.append(Column(file, source.member_column, "member_names", "its name says so"))
    if part.layout.level_column:
        columns.append(Column(file, part.layout.level_column, "level", "its name says so"))
    return tuple(columns)
