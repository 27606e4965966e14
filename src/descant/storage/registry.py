"""The stored formats. A format's code is imported only when a file of it is read or written."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, TypeAlias, TypeVar

from descant.aliases import PathLike
from descant.errors import DescantError

if TYPE_CHECKING:
    from descant.workflows.blend_result import Blend
    from descant.workflows.fitted_model import Model
    from descant.workflows.multi_target_result import MultiTargetBlend
    from descant.workflows.plain_estimator import PlainEstimator

    Stored: TypeAlias = Blend | MultiTargetBlend | Model | PlainEstimator

T = TypeVar("T")


class Format(Generic[T]):
    """A JSON file that names its format and version, and perhaps a skops file beside it."""

    #: The JSON file comes last, so that it is written last.
    names: ClassVar[tuple[str, ...]]
    title: ClassVar[str]

    def paths(self, folder: PathLike) -> list[Path]:
        return [Path(folder) / name for name in self.names]

    def require_free(self, folder: PathLike) -> None:
        """Refuse a folder that holds another format, since `predict` could not know which is meant."""
        if (held := format_in(folder)) not in (None, self):
            assert held is not None
            raise DescantError(f"{folder} holds {held.title} already. Choose another folder")

    def files(self, stored: T, folder: PathLike) -> dict[Path, bytes]:
        """What to write, for `write_files`."""
        self.require_free(folder)
        return dict(zip(self.paths(folder), self._contents(stored), strict=True))

    def _contents(self, stored: T) -> tuple[bytes, ...]:
        raise NotImplementedError

    def read(self, folder: PathLike, trust: Iterable[str] = ()) -> T:
        raise NotImplementedError


class _Blends(Format["Blend"]):
    names, title = ("blend.json",), "a blend"

    def paths(self, folder: PathLike) -> list[Path]:
        path = Path(folder)
        return [path] if path.suffix == ".json" and not path.is_dir() else super().paths(folder)

    def _contents(self, stored: Blend) -> tuple[bytes, ...]:
        from descant.storage.blends import blend_bytes

        return (blend_bytes(stored),)

    def read(self, folder: PathLike, trust: Iterable[str] = ()) -> Blend:
        from descant.storage.blends import read_blend

        return read_blend(self.paths(folder)[0], trust)


class _MultiTargetBlends(Format["MultiTargetBlend"]):
    names, title = ("blends.json",), "blends of several targets"

    def _contents(self, stored: MultiTargetBlend) -> tuple[bytes, ...]:
        from descant.storage.blends import blends_bytes

        return (blends_bytes(stored),)

    def read(self, folder: PathLike, trust: Iterable[str] = ()) -> MultiTargetBlend:
        from descant.storage.blends import read_blends

        return read_blends(self.paths(folder)[0], trust)


class _Models(Format["Model"]):
    names, title = ("members.skops", "model.json"), "a fitted model"

    def _contents(self, stored: Model) -> tuple[bytes, ...]:
        from descant.storage.models import model_contents

        return model_contents(stored)

    def read(self, folder: PathLike, trust: Iterable[str] = ()) -> Model:
        from descant.storage.models import read_fitted_model

        members, described = self.paths(folder)
        return read_fitted_model(members, described, trust)


class _Estimators(Format["PlainEstimator"]):
    names, title = ("estimator.skops", "estimator.json"), "a forest or pool"

    def _contents(self, stored: PlainEstimator) -> tuple[bytes, ...]:
        from descant.storage.estimators import estimator_contents

        return estimator_contents(stored)

    def read(self, folder: PathLike, trust: Iterable[str] = ()) -> PlainEstimator:
        from descant.storage.estimators import read_estimator

        estimator, described = self.paths(folder)
        return read_estimator(estimator, described, trust)


BLEND, BLENDS, MODEL, ESTIMATOR = _Blends(), _MultiTargetBlends(), _Models(), _Estimators()


def format_in(folder: PathLike) -> _Blends | _MultiTargetBlends | _Models | _Estimators | None:
    """The format of what a folder holds, if it holds anything."""
    return next(
        (one for one in (MODEL, ESTIMATOR, BLENDS, BLEND) if one.paths(folder)[-1].exists()), None
    )


def require_no_report(folder: PathLike | None) -> None:
    """Refuse to write another report over that of a blend or model."""
    if folder and (held := format_in(folder)):
        raise DescantError(f"{folder} holds {held.title}, with its report. Choose another folder")


def stored_paths(folder: PathLike) -> list[Path]:
    held = format_in(folder)
    return held.paths(folder) if held else []


def read(folder: PathLike, trust: Iterable[str] = ()) -> Stored:
    """Whatever a folder holds."""
    if (held := format_in(folder)) is None:
        raise DescantError(
            f"there is no {BLEND.paths(folder)[0]}. Give the folder that blend, fit or shrink wrote"
        )
    return held.read(folder, trust)
