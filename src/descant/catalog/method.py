"""What the declaration of a method says."""

import inspect
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from descant.errors import DescantError

Role = Literal["pool", "measure", "pruner", "combiner", "rule"]

#: Any point prediction. A method that takes quantiles says so.
ANY = ("probabilities", "labels", "ratings", "numbers")
CLASSES = ("probabilities", "labels", "ratings")
NUMBERS = ("numbers",)
SCORES = ("probabilities",)
GRADED = ("probabilities", "ratings", "numbers")
QUANTILES = ("quantiles",)


@dataclass(frozen=True)
class Method:
    """A method's name, what it is, what it accepts, and where its code lives."""

    role: Role
    name: str
    path: str
    summary: str
    reference: str
    kinds: tuple[str, ...] = CLASSES
    family: str = ""
    needs_truth: bool = True
    two_classes: bool = False
    #: The published formula was not available, so this one is a reconstruction.
    reconstructed: bool = False
    #: For a measure: whether a higher value means more diverse.
    higher_is_diverse: bool = True
    #: The package that adds it, if it is not Descant's own. Its `path` is then a full one.
    package: str = ""

    def load(self) -> Any:
        path = self.path if ":" in self.path else f"{self.path}:{self.name}"
        return resolve_name(path if self.package else f"descant.{path}")

    def options(self) -> dict[str, inspect.Parameter]:
        """What can be set: every parameter of a pool, and all but the panel of the others."""
        parameters = list(inspect.signature(self.load()).parameters.items())
        return dict(parameters[self.role != "pool" :])

    def check(self, kind: str, n_classes: int) -> None:
        """Refuse a panel that the method cannot take."""
        if kind not in self.kinds:
            raise DescantError(
                f"the {self.role} {self.name!r} takes {' or '.join(self.kinds)}, but this panel "
                f"holds {kind}. `descant methods` lists what each method takes"
            )
        if self.two_classes and n_classes != 2:
            raise DescantError(
                f"the {self.role} {self.name!r} takes two classes, but this panel has {n_classes}"
            )
