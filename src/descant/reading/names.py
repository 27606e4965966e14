"""What other tools call their columns, and how they write "no answer".

These lists only break ties: a column's content is always checked too.
"""

import re

from descant.panel.layout import Role
from descant.tables.table import folded


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ROLES: dict[Role, re.Pattern[str]] = {
    "index": re.compile(
        r"|unnamed: ?\d+|_*index(_level_\d+__|_[xy])?|idx|\.?row_?(names?|num(ber)?|index)?|level_0|inst#"
    ),
    "fold": re.compile(
        r"((cv|k|test|val|oof)[_ -]?)?folds?([_ -]?(id|idx|no|num(ber)?|assignment))?|cv|split|resample"
    ),
    "time": re.compile(r"(.*[_ ])?(date|time|timestamp|datetime)|ds|ts"),
    "group": re.compile(r"(group|series|subject|patient|user|customer|store|site|session)s?"),
    "weight": re.compile(r"((sample|case|row)[_ ]?)?weights?"),
    "scale": re.compile(r"(mase[_ ])?scale"),
    "id": re.compile(r"(.*[_ .-])?(id|uid|uuid)|id[_ ].*|case|key"),
}
#: The key of Nixtla's frames, whose truth `y` is always a quantity.
FORECAST_KEY = ("unique_id", "ds")
#: When a forecast was made, the likeliest name first; the time that it is for; and the steps between.
ORIGINS = tuple(
    map(re.compile, (r"cutoff|origin([_ ](date|time))?", r"reference[_ ]date",
                     r"(forecast|issue|submission)[_ ](date|time)|issued|made[_ ](at|on)"))
)  # fmt: skip
FORECAST_TIME = re.compile(
    r"target[_ ](end[_ ])?(date|time)|valid[_ ](date|time)|ds|date|timestamp"
)
HORIZON = re.compile(r"h|horizon|step|lead([_ ]time)?")
#: A long table of quantiles: the hubverse's names, those of the earlier hubs, and scoringutils'.
OUTPUT_TYPE = re.compile(r"output_type|type")
LEVEL = re.compile(r"output_type_id|quantile([_ ]level)?")
VALUE = re.compile(r"value|predicted|prediction|forecast")
OBSERVED = re.compile(r"observation|oracle_value|value|observed|actual|truth|y")
FOLD_VALUES = re.compile(r"(fold|resample|bootstrap|slice)_?\d+")
CAMEL_ID = re.compile(r".*[a-z](Id|ID)")
TRUTH = re.compile(
    r"target|truth|y|y_?true|label|actual|ground_?truth|obs|observed|(gold|true)(_?(label|class))?"
)
#: Parts of a key that are neither a series nor a time.
KEY_PARTS = re.compile(r"h|horizon|step|lead|rep(eat|etition)?|quantile|year|month|week|day|hour")
_RATERS = (
    "member|worker|annotator|rater|judge|coder|label+er|reviewer|grader|voter|expert|performer|"
    "observer|reader|assessor|evaluator|contributor"
)
_MODELS = "model|forecaster|classifier|learner|estimator|algorithm|method|team|llm|config|lf"
#: In a long table, the column that says who answered.
MEMBER_NAMES = re.compile(rf"(.*[_ .])?({_RATERS}|{_MODELS})[_ ]?(id|name)?")
#: Beside one of these, a model is what is being judged.
RATER_NAMES = re.compile(rf"(.*[_ .])?({_RATERS})[_ ]?(id|name|model)?")
#: What is worked out from a prediction and the truth together.
OUTCOMES = re.compile(
    r"\.?((abs(olute)?|sq(uared)?|pct|percent(age)?|rel(ative)?|pred(iction)?)_)?(resid(uals?)?|errors?)|(is_)?(correct|wrong)|loss"
)
#: The bounds and quantiles of a forecast: Nixtla, Prophet, R's forecast, tidymodels, GluonTS.
SURE_BOUNDS = re.compile(r"(.*[-_ .])?(lo|hi)[-_ .]\d\d(\.\d+)?")
BOUNDS = re.compile(
    r"(.*[-_ .])?(lo|hi|low|high|lower|upper|lwr|upr|lb|ub|[lu]cl|min|max)([-_ .]?(bound|ci|pi))?"
    r"([-_ .]?\d+%?)?|(.*[-_ .:])?((q|ql|p|quantile_?)(0?\.)?\d+|0\.\d+)"
)

#: Words that, as a prefix or suffix that several columns share, mark them as predictions.
PREDICTION = _set(
    "pred preds predict predicted prediction predictions oof yhat hat "
    "proba probas prob probs probability probabilities forecast fcst"
)
#: Words for the one prediction in a long table, or in a member's own file.
ANSWER = PREDICTION | _set(
    "answer label class decision verdict winner vote response rating grade value score choice output"
)
BASELINE = _set("baseline naive benchmark")
CONFIDENCE = _set("confidence conf certainty logprob logprobs logp")
SCORE = CONFIDENCE | _set("score prob proba probability p pct percent")
#: A name made only of these says nothing about who predicted.
GENERIC = ANSWER | SCORE | _set("x y")
LOGIT = _set("logit logits margin margins decision reward logodds")

#: Numbers that stand for no answer: Snorkel's -1, PyTorch's -100, and the codes of survey software.
NUMBER_CODES = (-1, -9, -99, -100, -999, -9999, 99, 999, 9999)
#: Weka numbers its labels, and so writes an unknown one as 1:?.
WORD_CODES = re.compile(r"(\d+:)?\?|abstain(ed)?|no[_ ]answer|skip(ped)?|<?missing>?|-+")

_WORDS = re.compile(r"[^\W\d_]+|\d+")


def words(name: str) -> list[str]:
    """The words and numbers in a name.

    >>> words("predProb_1")
    ['pred', 'prob', '1']
    """
    return _WORDS.findall(folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def says(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def is_generic(name: str) -> bool:
    """Whether a name says only that a column holds predictions, and not whose."""
    return all(word in GENERIC or word.isdigit() for word in words(name))


def fits(name: str, pattern: re.Pattern[str]) -> bool:
    return pattern.fullmatch(folded(name)) is not None
