"""Saving a blend, and loading it."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from descant.errors import DescantError
from descant.files.output import write_files
from descant.files.panels import PathLike
from descant.files.state import read_state, state_bytes
from descant.fusion import Fusion
from descant.metrics import Decision
from descant.panel import Schema
from descant.panel.encoding import placeholder
from descant.workflows.blending import Blend
from descant.workflows.estimate import Estimate

BLEND_FILE = "blend.json"
_FORMAT, _VERSION = "descant-blend", 1


class _Saved(BaseModel):
    """blend.json, as docs/formats.md describes it."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")

    metric: str
    greater_is_better: bool
    method: str
    members: dict[str, float]
    estimate: Estimate | None
    cost: float | None
    inputs: Schema
    decision: Decision
    form: str
    fusion: dict[str, Any]

    def fitted(self) -> Fusion:
        return Fusion.forms[self.form].model_validate(self.fusion)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        """Predict one case, so that a file whose parts do not match fails now."""
        if self.form not in Fusion.forms:
            raise ValueError(f"unknown form {self.form!r}")
        fusion = self.fitted()
        if fusion.members != self.inputs.members or set(fusion.members) != set(self.members):
            raise ValueError("its lists of members differ")
        try:
            self.decision(fusion.apply(placeholder(self.inputs)))
        except (IndexError, TypeError, KeyError) as error:
            raise ValueError(f"its parts do not match ({error})") from None
        return self


def blend_bytes(blend: Blend) -> bytes:
    saved = _Saved(
        metric=blend.metric,
        greater_is_better=blend.greater_is_better,
        method=blend.method,
        members=blend.members,
        estimate=blend.estimate,
        cost=blend.cost,
        inputs=blend.schema,
        decision=blend.decision,
        form=blend.fusion.form,
        fusion=blend.fusion.model_dump(mode="json"),
    )
    return state_bytes(_FORMAT, _VERSION, saved)


def blend_path(folder: PathLike) -> Path:
    path = Path(folder)
    return path if path.suffix == ".json" and not path.is_dir() else path / BLEND_FILE


def save(blend: Blend, folder: PathLike) -> None:
    """Write `folder`/blend.json: plain data, about the kept members only."""
    write_files({blend_path(folder): blend_bytes(blend)})


def load(folder: PathLike) -> Blend:
    """Read what `save` or `descant blend` wrote. No code in the file is ever run."""
    path = blend_path(folder)
    if not path.exists():
        raise DescantError(f"there is no {path}. Give the folder that `descant blend -o` wrote")
    saved = read_state(path, _FORMAT, _VERSION, _Saved)
    return Blend(
        saved.inputs,
        saved.fitted(),
        saved.decision,
        saved.members,
        saved.metric,
        saved.greater_is_better,
        saved.method,
        saved.estimate,
        saved.cost,
    )
