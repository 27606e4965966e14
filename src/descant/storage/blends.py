"""Saving a blend, and loading it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from descant.errors import DescantError
from descant.metrics import Decision
from descant.metrics.metric import Reads
from descant.panel import Schema
from descant.reading.encoding import placeholder
from descant.serialization.json_files import naming_damage, read_state, state_bytes
from descant.storage.forms import form_named, package_needed
from descant.workflows.blend_result import Blend, Estimate
from descant.workflows.expected_score import CascadeEstimate
from descant.workflows.multi_target_result import MultiTargetBlend
from descant.workflows.shift import Distribution

_FORMAT, _VERSION = "descant-blend", 2
_SEVERAL, _SEVERAL_VERSION = "descant-blends", 1


class SavedBlend(BaseModel):
    """blend.json, as docs/formats.md describes it."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")

    metric: str
    greater_is_better: bool
    reads: Reads | None = None
    method: str
    members: dict[str, float]
    estimate: Estimate | None
    cost: float | None
    cascade: CascadeEstimate | None = None
    inputs: Schema
    distributions: dict[str, Distribution] = {}
    decision: Decision
    form: str
    #: The package that the form belongs to, unless it is Descant.
    package: str | None = None
    fusion: dict[str, Any]

    @staticmethod
    def of(blend: Blend) -> "SavedBlend":
        return SavedBlend(
            metric=blend.metric,
            greater_is_better=blend.greater_is_better,
            reads=blend.reads,
            method=blend.method,
            members=blend.members,
            estimate=blend.estimate,
            cost=blend.cost,
            cascade=blend.cascade,
            inputs=blend.schema,
            distributions=blend.distributions,
            decision=blend.decision,
            package=package_needed(type(blend.fusion)),
            form=blend.fusion.form,
            fusion=blend.fusion.model_dump(mode="json"),
        )

    def blend(self, source: Path, trust: Iterable[str]) -> Blend:
        """The blend, after it has predicted one case, so that parts that do not match fail now."""
        form = form_named(self.form, self.package)
        with naming_damage(source):
            fusion = form.model_validate(self.fusion, context={"trust": trust})
        if fusion.members != self.inputs.members or set(fusion.members) != set(self.members):
            raise DescantError(f"{source} is damaged: its lists of members differ")
        blend = Blend(
            self.inputs, fusion, self.decision, self.members, self.metric,
            self.greater_is_better, self.method, self.estimate, self.cost, reads=self.reads,
            distributions=self.distributions, cascade=self.cascade,
        )  # fmt: skip
        try:
            blend.predict(fusion.blank(placeholder(self.inputs)))
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise DescantError(f"{source} is damaged: its parts do not match ({error})") from None
        return blend


class _SavedBlends(BaseModel):
    """blends.json."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")

    targets: Annotated[dict[str, SavedBlend], Field(min_length=1)]


def blends_bytes(blends: MultiTargetBlend) -> bytes:
    saved = _SavedBlends(targets={target: SavedBlend.of(blend) for target, blend in blends.items()})
    return state_bytes(_SEVERAL, _SEVERAL_VERSION, saved)


def read_blends(path: Path, trust: Iterable[str]) -> MultiTargetBlend:
    saved = read_state(path, _SEVERAL, _SEVERAL_VERSION, _SavedBlends).targets
    return MultiTargetBlend({target: one.blend(path, trust) for target, one in saved.items()})


def blend_bytes(blend: Blend) -> bytes:
    return state_bytes(_FORMAT, _VERSION, SavedBlend.of(blend))


def read_blend(path: Path, trust: Iterable[str]) -> Blend:
    return read_state(path, _FORMAT, _VERSION, SavedBlend).blend(path, trust)
