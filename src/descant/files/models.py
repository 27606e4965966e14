"""Fitted models in skops files. Only known types load, so a file cannot run code of its own."""

import hashlib
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from descant.errors import DescantError

_LIBRARIES = ("lightgbm", "numpy", "scikit-learn", "skops")
_TREE = "sklearn.tree._tree.Tree"
_PREDICTOR = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
_OURS = {
    "descant.pools.member": "Member",
    "descant.pools.encoder": "Encoder _Numbers _Dates _Categories _Topics",
    "descant.pools.rows": "Seeds Bagging Bootstrap FoldCommittee Partitions",
    "descant.pools.columns": "Subspaces FeatureGroups InputDecimation InformationGroups",
    "descant.pools.inputs": "OnNumbers RandomNetwork signed_log Transforms Distortion NoisyBootstrap",
    "descant.pools.outputs": "Smearing Flipping OutputCodes",
    "descant.pools.architectures": "VariedParameter Hybrid",
    "descant.pools.rbf": "RBFNetwork",
    "descant.pools.boosting": "AdaBoost AveBoost OnlineAdaBoost ThreeClassifiers",
    "descant.pools.guided": "Decorate HillClimbing Decorrelation",
    "descant.pools.neural.starts": "IndependentNets CompetitiveNets FastCommittee",
    "descant.pools.neural.penalised": "NegativeCorrelation RootQuartic",
    "descant.pools.neural.growing": "Constructive",
    "descant.pools.neural.evolving": "FitnessSharing Speciation Addemup",
    "descant.estimators.dynamic": "DynamicSelection",
    "descant.fusion.local": "Local",
    "descant.fusion.neighbours": "Space",
    "descant.panel.features": "Feature",
    "descant.panel.type": "Schema",
    "descant.pools.network": "Network",
    "descant.pools.strong.scaling": "Scaling Scaled",
    "descant.pools.strong.kernels": "KernelMachine",
    "descant.pools.strong.boosted": "BoostedTrees",
}
#: Beside what skops itself trusts: scikit-learn's estimators, NumPy's arrays, and containers.
ALLOWED = frozenset(
    {f"{module}.{name}" for module, names in _OURS.items() for name in names.split()}
    | {_TREE, _PREDICTOR, "numpy.dtype", "collections.OrderedDict", "collections.defaultdict"}
    | {
        "lightgbm.basic.Booster",
        "lightgbm.sklearn.LGBMClassifier",
        "lightgbm.sklearn.LGBMRegressor",
    }
    | {"sklearn.utils._bunch.Bunch", "sklearn.neural_network._stochastic_optimizers.AdamOptimizer"}
    | {"sklearn.compose._column_transformer.make_column_selector"}
)


class StoredModel(BaseModel):
    """What the JSON beside a skops file says of it."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="strings")

    sha256: str
    libraries: dict[str, str]


def store(model: Any) -> tuple[bytes, dict[str, Any]]:
    """A skops file, and the fields of its `StoredModel`."""
    content = model_bytes(model)
    libraries = {name: version(name) for name in _LIBRARIES}
    return content, {"sha256": hashlib.sha256(content).hexdigest(), "libraries": libraries}


def read_stored(path: Path, described: StoredModel, trust: Iterable[str]) -> Any:
    content = read_bytes(path)
    if hashlib.sha256(content).hexdigest() != described.sha256:
        raise DescantError(f"{path} is damaged, or belongs to another fit: its checksum differs")
    with naming_version_changes(described.libraries):
        return read_model(content, path, trust)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DescantError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def naming_version_changes(recorded: Mapping[str, str]) -> Iterator[None]:
    """If a stored model fails under other versions of its libraries, say which they are."""
    try:
        yield
    except Exception as error:
        changed = [n for n in _LIBRARIES if recorded.get(n, version(n)) != version(n)]
        if not changed or (isinstance(error, DescantError) and not isinstance(error, _Unloadable)):
            raise
        then, now = (
            ", ".join(f"{name}=={of(name)}" for name in changed) for of in (recorded.get, version)
        )
        raise DescantError(
            f"the model was saved with {then} and fails with {now} ({error}). "
            "Install those versions, or fit it again"
        ) from None


class _Unloadable(DescantError):
    pass


def model_bytes(model: Any, compress: bool = True) -> bytes:
    import skops.io

    compression = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    try:
        return bytes(skops.io.dumps(model, compression=compression, compresslevel=1))
    except (TypeError, ValueError, skops.io.exceptions.UnsupportedTypeException) as error:
        raise DescantError(f"the model cannot be saved without pickle: {error}") from None


def _unusual_types(content: bytes) -> list[str]:
    import skops.io

    return list(skops.io.get_untrusted_types(data=content))


def read_model(content: bytes, source: object, trust: Iterable[str] = ()) -> Any:
    """What `model_bytes` wrote. `trust` names further types, as "module.Class"."""
    import skops.io
    from sklearn.exceptions import InconsistentVersionWarning

    trusted = [*ALLOWED, *([trust] if isinstance(trust, str) else trust)]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InconsistentVersionWarning)
            model = skops.io.loads(content, trusted=trusted)
        for part in _parts(model):
            _check_indices(part)
    except skops.io.exceptions.UntrustedTypesFoundException:
        unknown = [name for name in _unusual_types(content) if name not in trusted]
        raise DescantError(
            f"{source} holds types that could run code: {', '.join(unknown)}. If you trust them, "
            "name each with --trust (in Python, trust=[...])"
        ) from None
    except Exception as error:  # Whatever a damaged or foreign file makes a constructor raise.
        raise _Unloadable(f"cannot load {source}: {str(error)[:200]}") from None
    return model


def _parts(model: Any) -> Iterator[Any]:
    """Every object that can be reached from a model, once."""
    waiting, seen = [model], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, str | int | float | type):
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, np.ndarray):
            waiting.extend(part.flat if part.dtype == object else ())
        elif isinstance(part, list | tuple | set | dict):
            waiting.extend(part.values() if isinstance(part, dict) else part)
        if not callable(part) or hasattr(part, "predict"):
            waiting.extend(getattr(part, "__dict__", {}).values())


def _type_name(part: Any) -> str:
    return f"{type(part).__module__}.{type(part).__name__}"


def _check_indices(part: Any) -> None:
    """scikit-learn follows a tree's indices without checking them."""
    if _type_name(part) == _TREE:
        if not 0 < part.node_count <= part.capacity:
            raise ValueError("a tree's node count is wrong")
        left, right = part.children_left, part.children_right
        _check_splits(left != -1, left, right, part.feature, part.n_features)
    elif _type_name(getattr(part, "tree_", None)) == _TREE:
        if getattr(part, "n_features_in_", None) != part.tree_.n_features:
            raise ValueError("a tree's width is wrong")
    elif _type_name(part) == _PREDICTOR:
        nodes = part.nodes
        _check_splits(nodes["is_leaf"] == 0, nodes["left"], nodes["right"], nodes["feature_idx"])
        used = nodes["bitset_idx"][nodes["is_categorical"] != 0]
        if not len(nodes) or (used >= len(part.raw_left_cat_bitsets)).any():
            raise ValueError("a tree's categories are out of bounds")
    elif hasattr(part, "_predictors"):
        columns = (tree.nodes["feature_idx"].max() for trees in part._predictors for tree in trees)
        if max(columns, default=0) >= part.n_features_in_:
            raise ValueError("a tree's width is wrong")
    elif isinstance(trees := getattr(part, "estimators_", None), list | np.ndarray):
        # Forests and gradient boosting read their trees directly, past the trees' own checks.
        widths = {t.tree_.n_features for t in getattr(trees, "flat", trees) if hasattr(t, "tree_")}
        if max(widths, default=0) > getattr(part, "n_features_in_", np.inf):
            raise ValueError("a tree's width is wrong")


def _check_splits(splits: Any, left: Any, right: Any, feature: Any, width: float = np.inf) -> None:
    place = np.flatnonzero(splits)
    children = np.stack([left[place], right[place]])
    sound = (children > place) & (children < len(splits))  # Going forward, no path can loop.
    if not (sound.all() and (feature[place] >= 0).all() and (feature[place] < width).all()):
        raise ValueError("a tree's nodes point out of bounds")
