"""What a panel's members give, which is saved with a blend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from descant.aliases import Label
from descant.panel.kinds import KindName
from descant.panel.layout import Layout


@dataclass(frozen=True)
class Schema:
    """What new predictions must look like to stand for a panel's members."""

    kind: KindName
    members: tuple[str, ...]
    classes: tuple[Label, ...] = ()
    #: Members that gave hard labels in a panel of probabilities.
    label_members: tuple[str, ...] = ()
    #: Members that gave one probability column, which is for whichever class is positive.
    score_members: tuple[str, ...] = ()
    #: For a member with a file of its own, the column that held its predictions.
    columns: dict[str, str] = field(default_factory=dict)
    id_name: str | None = None
    target_name: str | None = None
    #: For each member that gives logits or margins, its name and the centre and scale with which they
    #: are held as probabilities: softmax((score - centre) / scale).
    links: tuple[tuple[str, float, float], ...] = ()
    #: How the tables were read, if the predictions came from tables.
    layout: Layout | None = None
    #: Of quantiles, their levels from low to high.
    levels: tuple[float, ...] = ()

    @property
    def logit_scales(self) -> dict[str, float]:
        return {name: scale for name, _, scale in self.links}

    def select(self, members: Sequence[str]) -> Schema:
        """The schema of some of the members."""
        chosen = set(members)
        return replace(
            self,
            members=tuple(members),
            label_members=tuple(name for name in self.label_members if name in chosen),
            score_members=tuple(name for name in self.score_members if name in chosen),
            columns={name: column for name, column in self.columns.items() if name in chosen},
            links=tuple(link for link in self.links if link[0] in chosen),
            layout=self.layout and self.layout.select(members),
        )
