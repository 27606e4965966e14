"""Panels from tables: guess their Layout, and read them by it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any, Unpack

import polars as pl

from descant.errors import DescantError, argument, listing
from descant.panel.layout import Column, Layout, Source
from descant.panel.schema import Schema
from descant.panel.type import Panel
from descant.reading import names as known
from descant.reading.alignment import AlignedTable, align, prepared
from descant.reading.case_roles import case_roles
from descant.reading.class_columns import refuse_class_rows
from descant.reading.costs import named_as_members, without_costs
from descant.reading.encoding import encode
from descant.reading.evidence import Evidence
from descant.reading.forecast_time import with_implied_origins, with_origin
from descant.reading.forecasts import from_forecasts, holds_forecasts
from descant.reading.guessing import guess_members, runs_backwards
from descant.reading.inference import as_ratings, infer_schema
from descant.reading.joining import Keyed
from descant.reading.keys import is_distinct, keys_of, output_name, own_key
from descant.reading.labels import ClassIndex, ordered
from descant.reading.members import RawMember
from descant.reading.missing import blanked, find_codes, with_gaps
from descant.reading.offers import Offer, apply_choices, offer_of
from descant.reading.roles import Options, ReadOptions, each, matches, role_of
from descant.reading.sources import giving_confidence, load_member, member_name, named_by_folders
from descant.reading.ties import looks_like_truth
from descant.tables.table import Table, no_such_column


@dataclass(frozen=True)
class Description:
    """What tables hold, ready to be encoded. The Layout is in the schema."""

    schema: Schema
    members: list[RawMember]
    truth: pl.Series | None
    #: By their fields in the Panel.
    per_case: dict[str, pl.Series]
    keyed: Keyed
    notes: list[str]
    #: The tables that describe the cases, by their fields in the Panel.
    frames: dict[str, Any]


def from_frame(frame: object, target: str | None = None, **options: Unpack[ReadOptions]) -> Panel:
    """See `Panel.from_frame`."""
    return from_tables([Table.of(frame)], None, Options(target, **options))


def from_tables(tables: Sequence[Table], truth_table: Table | None, options: Options) -> Panel:
    if holds_forecasts(tables, truth_table, options):
        return from_forecasts(tables, truth_table, options)
    notes: list[str] = []
    found = describe(tables, truth_table, with_origin(tables, options, notes))
    found.notes.extend(notes)
    n_cases = found.keyed.table.height
    panel = encode(found.schema, found.members, n_cases, found.truth, found.per_case, found.notes)
    panel = replace(panel, keys=keys_of(*found.keyed), **found.frames)
    return with_implied_origins(as_ratings(panel, options.task))


def describe(tables: Sequence[Table], truth_table: Table | None, options: Options) -> Description:
    """Find the members, the truth and the other roles among the tables' columns."""
    notes: list[str] = []
    tables, truth_table, options, ignored = _chosen_tables(tables, truth_table, options)
    for table in tables:
        refuse_class_rows(table, options.target)
    aligned, truth_table, keyed = align(tables, truth_table, options, notes)
    case_tables = [*(one.table for one in aligned), *filter(None, [truth_table])]
    given = {}
    for option, name in options.named().items():
        holders = [t[c] for t in case_tables[::-1] if (c := t.find(name)) is not None]
        # A table of truths may cover few of the cases, so another may say more of their other roles.
        given[option] = holders[0] if option == "target" else min(holders, key=pl.Series.null_count)
    truth = given.pop("target", None)
    long_members = [name for one in aligned if one.answers for name in one.answers.cells.members]
    aligned = [_chosen_rows(one, options) for one in aligned]
    frames = {"features": given["by"].to_frame()} if "by" in given else {}
    if options.costs is not None:
        aligned, frames["costs"] = without_costs(aligned, options.costs)
    offers, truth, missing = _offers(aligned, keyed.key, truth, options, notes)
    _apply_choices(offers, long_members, each(options.only), ignored)
    task, reason, classes = guess_members(offers, truth, options, notes)
    sources, members = _named_members(offers, aligned, options.target, classes, notes)
    if "costs" in frames:
        frames["costs"] = named_as_members(frames["costs"], sources)
    if not options.ids and not is_distinct(*keyed):
        table = keyed.table
        taken = {column for source in sources.values() for column in source.columns}
        taken |= set(filter(None, map(table.find, (options.target, options.weight, options.scale))))
        keyed = Keyed(
            table, own_key(table, [n for n in table.names if n not in taken]) or keyed.key
        )
    others = [column for offer in offers for column in offer.others]
    per_case, columns, series = case_roles(
        aligned, truth_table, keyed, others, given, options, notes
    )
    # The members add to this same list when they are loaded.
    notes.insert(0, f"The task is {task}: {reason}.")
    notes += _left_out(columns, len(offers) > 1)
    positive = options.positive
    if positive is None and classes is not None and runs_backwards(offers):
        positive = ordered(offers[0].evidence.classes.classes, None)[0]
        notes.append(f"The scores rank {positive!r} higher, so it is taken as the positive class.")
    # With no truth, the classes are all the labels that the members give.
    settled = classes if truth is not None or any(m.profile is None for m in members) else None
    schema = replace(
        infer_schema(members, truth, notes, task=task, positive=positive, index=settled),
        columns={n: s.columns[0] for n, s in sources.items() if s.own_file and s.form == "column"},
        id_name=output_name(keyed.key[0]) if len(keyed.key) == 1 else None,
        target_name=options.target,
        layout=Layout(task, reason, sources, tuple(columns), keyed.key, series, missing),
    )
    return Description(schema, members, truth, per_case, keyed, notes, frames)


def _offers(
    aligned: Sequence[AlignedTable],
    key: Sequence[str],
    truth: pl.Series | None,
    options: Options,
    notes: list[str],
) -> tuple[list[Offer], pl.Series | None, tuple[str, ...]]:
    """Each table's possible members and the truth, with the codes for no answer as gaps, and the codes."""
    free = [_free_columns(one, key, options, truth) for one in aligned]
    tables = [one.predictions for one in aligned]
    able = [
        [n for n in names if role_of(t, n) is None] for t, names in zip(tables, free, strict=True)
    ]
    missing = each(options.missing)
    if options.missing is None:
        columns = [(table, n) for table, names in zip(tables, able, strict=True) for n in names]
        missing = tuple(find_codes(columns, truth))
    if any(missing):
        notes.append(f"{listing(missing)} means no answer, or no truth.")
    if truth is not None and not (truth := blanked(truth, missing)).count():
        raise DescantError(f"the truth column {options.target!r} is empty")
    offers = []
    for one, names, coded in zip(aligned, free, able, strict=True):
        cases = one.answers.cells.case if one.answers else None
        by_row = truth if truth is None or cases is None else truth.gather(cases)
        evidence = Evidence(
            with_gaps(one.predictions, coded, missing), by_row, options.task != "regression"
        )
        offers.append(offer_of(evidence, names, cases, options))
    return offers, truth, missing


def _chosen_tables(
    tables: Sequence[Table], truth_table: Table | None, options: Options
) -> tuple[list[Table], Table | None, Options, list[str]]:
    """The tables less what is ignored, the options with their defaults, and the ignored members."""
    if truth_table and options.target is None:
        names = [n for n in truth_table.names if role_of(truth_table, n) is None]
        names = (
            names if len(names) == 1 else [n for n in names if not any(t.find(n) for t in tables)]
        )
        if len(names) != 1:
            raise DescantError(
                f"name the truth in {truth_table.source} with {argument('target')}: "
                f"{listing(truth_table.names)}"
            )
        options = replace(options, target=names[0])
    if truth_table and truth_table.find(options.target) is None:
        raise no_such_column(str(options.target), argument("target"), [truth_table])
    every, ignored = prepared([*named_by_folders(tables), *filter(None, [truth_table])], options)
    weight = options.weight or next(filter(None, (t.find(t.weight_column) for t in every)), None)
    return every[: len(tables)], truth_table and every[-1], replace(options, weight=weight), ignored


def _chosen_rows(one: AlignedTable, options: Options) -> AlignedTable:
    """A long table without the rows of the members that the user left out."""
    only, ignore = each(options.only), each(options.ignore)
    if one.answers is None or not (only or ignore):
        return one
    answers = one.answers.of_members(lambda n: matches(n, *only or [n]) and not matches(n, *ignore))
    if not answers.cells.members:
        members = listing(one.answers.cells.members)
        raise DescantError(f"{one.table.source}: the options leave out all of {members}")
    return replace(one, answers=answers)


def _apply_choices(
    offers: Sequence[Offer],
    long_members: Sequence[str],
    only: Sequence[str],
    ignored: Sequence[str],
) -> None:
    """Leave out the members that the user does not want. Every pattern must fit one."""
    wide = [offer for offer in offers if not offer.long]
    for option, patterns in (("ignore", ignored), ("only", only)):
        for pattern in patterns:
            names = (alias for offer in wide for n in offer.sources for alias in offer.aliases(n))
            if not any(matches(name, pattern) for name in (*long_members, *names)):
                raise no_such_column(pattern, argument(option), [offer.table for offer in offers])
    for offer in wide:
        apply_choices(offer, only, ignored)


def _free_columns(
    one: AlignedTable, key: Sequence[str], options: Options, truth: pl.Series | None
) -> list[str]:
    """The columns that could be members."""
    table = one.table
    target = table.find(options.target)
    differs = target is not None and truth is not None and not _same(table[target], truth)
    if one.answers is not None:
        if differs:
            raise _disagreement(table, str(target))
        for name in table.names if truth is None else ():
            if name not in key and known.fits(name, known.TRUTH):
                raise looks_like_truth(table, name)
        return one.answers.table.names
    taken = set(map(table.find, (*key, *options.ids, *options.named().values())))
    # Submission files name their predictions after the truth.
    return [name for name in table.names if name not in taken or (name == target and differs)]


def _disagreement(table: Table, target: str) -> DescantError:
    return DescantError(
        f"{table.source} disagrees with the other files about {target!r}. Check that the rows line up"
    )


def _same(column: pl.Series, truth: pl.Series) -> bool:
    if column.dtype.is_numeric() and truth.dtype.is_numeric():
        return bool(((column.cast(pl.Float64) - truth).abs() <= 1e-5 * truth.abs()).all())
    return bool((column.cast(pl.String) == truth.cast(pl.String)).all())


def _named_members(
    offers: Sequence[Offer],
    aligned: Sequence[AlignedTable],
    target_name: str | None,
    classes: ClassIndex | None,
    notes: list[str],
) -> tuple[dict[str, Source], list[RawMember]]:
    """Name a member after its own file, or after its column, with the file if two columns clash."""
    kept = []
    wide = any(len(offer.sources) > 1 for offer in offers)
    for offer, one in zip(offers, aligned, strict=True):
        target = offer.table.find(target_name)
        if target in offer.sources and len(offer.sources) > 1:
            raise _disagreement(offer.table, str(target))
        holds_truth = len(offers) == 1 and target not in (None, *offer.sources)
        for name, source in offer.sources.items():
            # Beside files with several members, a lone column that has a name of its own keeps it.
            own_name = wide and name != target and not known.is_generic(name)
            alone = (
                len(offer.sources) == 1
                and not holds_truth
                and not (own_name and not offer.table.bare)
            )
            own = one.answers is None and (alone or source.own_file)
            short = (
                member_name(source.file) if own else name.removesuffix(":" * bool(source.classes))
            )
            column = one.answers.long.member if one.answers else None
            kept.append(
                (short, replace(source, own_file=own, member_column=column), offer, one.answers)
            )
    if not kept:
        reasons = _left_out([column for offer in offers for column in offer.others], False)
        if any("not the labels" in reason for reason in reasons[:3]):
            cure = f"if they are on another scale, as numbers with {argument('task', 'regression')}"
            reasons = [
                *reasons[:2],
                f"Write the members and the truth in the same words or, {cure}.",
            ]
        raise DescantError(
            f"{offers[0].table.source}: no column holds predictions. {' '.join(reasons[:3])}"
        )
    counts, sources, members = Counter(name for name, *_ in kept), dict[str, Source](), []
    for short, source, offer, answers in kept:
        longer = source.file if source.own_file else f"{member_name(source.file)}/{short}"
        cells = answers.cells if answers else None
        name = cells.members[0] if cells else longer if counts[short] > 1 else short
        members.append(
            load_member(offer.table, name, source, classes or ClassIndex(), notes, cells)
        )
        sure = giving_confidence(offer.table, source, members[-1].names, cells)
        sources |= {n: replace(source, confident=n in sure) for n in members[-1].names}
    several = [
        f"{listing(s.columns, 3)} are one member: {s.reason}."
        for s in sources.values()
        if len(s.columns) > 1 and ":" not in s.columns[0] and not s.columns[0].isdigit()
    ]
    notes += [f"Columns {note}" for note in dict.fromkeys(several)][:3]
    return sources, members


def _left_out(columns: Sequence[Column], several_files: bool) -> list[str]:
    refused: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for column in columns:
        if column.role == "unused":
            refused[column.reason][column.name].append(column.file)

    def shown(name: str, files: list[str]) -> str:
        return f"{files[0]}/{name}" if several_files and len(files) == 1 else name

    return [
        f"Left out {listing(starmap(shown, names.items()))}: {why}."
        for why, names in refused.items()
    ]
