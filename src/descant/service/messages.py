"""The bodies of requests and answers."""

from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    TypeAdapter,
    WithJsonSchema,
    model_validator,
)

from descant.errors import listing
from descant.online.roster import LONGEST_NAME

MOST_IN_BATCH = 10_000

Name = Annotated[StrictStr, Field(min_length=1, max_length=LONGEST_NAME)]
CaseId = Annotated[
    Name,
    BeforeValidator(
        lambda id: str(id) if type(id) is int else id, json_schema_input_type=str | int
    ),
]
Label = StrictBool | StrictInt | StrictFloat | StrictStr
Time = Annotated[
    StrictFloat | StrictStr | None,
    Field(description="ISO 8601 text, or seconds since 1970. By default, the server's clock."),
]
Weight = Annotated[StrictFloat | None, Field(description="How much the case counts; 1 by default.")]
Fused = float | dict[str, float]
# The blend checks predictions itself, and much faster than a union would.
Prediction = Annotated[
    Any,
    WithJsonSchema(TypeAdapter(float | str | list[float] | dict[str, float] | None).json_schema()),
]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _few_keys(cls, body: object) -> object:
        """Pydantic would make an error for each unknown key, which for a large body takes gigabytes."""
        if type(body) is dict and len(body) > 8:
            raise ValueError(f"too many keys; the fields are {listing(cls.model_fields)}")
        return body


class Predict(_Request):
    case_id: CaseId
    predictions: dict[str, Prediction] = Field(examples=[{"rules": 0.2, "gbm": 0.7}])
    time: Time = None
    weight: Weight = None


class PredictBatch(_Request):
    cases: list[Predict] = Field(max_length=MOST_IN_BATCH, fail_fast=True)


class Truth(_Request):
    case_id: CaseId
    truth: Label
    time: Time = None


class TruthBatch(_Request):
    labels: list[Truth] = Field(max_length=MOST_IN_BATCH, fail_fast=True)


class Offer(_Request):
    case_id: CaseId
    member: Name
    prediction: Prediction


class Close(_Request):
    case_id: CaseId
    time: Time = None
    weight: Weight = None


class Answer(BaseModel):
    case_id: str
    fused: Fused = Field(
        description="The number, the second class's probability, one by class, or quantiles by level."
    )
    prediction: Label = Field(description="The class to act on, the number, or the median.")


class Answers(BaseModel):
    cases: list[Answer]


class MemberPart(BaseModel):
    prediction: Fused
    weight: float = Field(description="Its share of the weight. It is 0 if the member had no say.")
    contribution: Fused = Field(description="The contributions and the bias add up to `fused`.")


class DatedLabel(BaseModel):
    truth: Label
    time: str | None


class Explanation(Answer):
    time: str | None
    weight: float
    cutoff: float | None = Field(description="The second of two classes is answered from here up.")
    bias: Fused
    members: dict[str, MemberPart]
    truth: Label | None
    labels: list[DatedLabel] = Field(description="Every label that the case has had, oldest first.")
    in_window: bool


class Labelled(BaseModel):
    ok: bool = True
    expired: list[str] = Field([], description="Cases past the window: recorded, not learned from.")


class Done(BaseModel):
    ok: bool = True


class Refusal(BaseModel):
    detail: str
