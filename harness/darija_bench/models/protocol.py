"""What every model back end offers: texts in, label scores out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from pydantic import Field, JsonValue

from darija_bench._util.options import Strict

INVALID = -1
"""The model replied, but with no label or with several."""
REFUSED = -2
"""The model, or a filter in front of it, declined to answer."""

Kind = Annotated[str, Field(min_length=1, max_length=40)]
"""The kind of model, such as `classifier`. A back end from another package may add its own."""


class Answer(NamedTuple):
    """A model's prediction for one text, such as `Answer(1, (0.2, 0.8))`. Only `label` is required.

    Attributes:
        label: The index of one of the task's labels. It is -1 for an invalid prediction and -2 for a refusal.
        scores: The probability of each label, where the model gives one.
        truncated: Whether the text was truncated to fit the model.
        tokens: The number of tokens in the text alone, or 0 if the back end cannot count them.
        unknown_tokens: How many of those tokens are not in the model's vocabulary.
        asked_again: Whether the first reply was prose, so that the model was asked once more for the label alone.
        structured: Whether the server's structured output held the reply to the labels.
        sampled: Whether the server refused temperature 0, so that the reply was drawn at random.
        cut_off: Whether the reply reached the token limit before it gave a label.
        label_probability: The probability that a language model gave to all the labels together.
        blank: Whether nothing came back at all, which may be an outage and is never stored.
        reused: Whether it came from the cache.
        unscored: Whether it had no score, so that the threshold could not be applied to it.
    """

    label: int
    scores: tuple[float, ...] | None = None
    truncated: bool = False
    tokens: int = 0
    unknown_tokens: int = 0
    asked_again: bool = False
    structured: bool = False
    sampled: bool = False
    cut_off: bool = False
    label_probability: float | None = None
    blank: bool = False
    reused: bool = False
    unscored: bool = False


Batch = dict[int, Answer]
"""Predictions, by the position of their text."""


class PromptInfo(Strict):
    name: str
    """A built-in prompt with its version, such as `darija-v1`, or `custom`."""
    template: str
    labels: list[str]
    """The word that stands for each of the task's labels."""
    system: str | None = None
    shots: int = 0
    chat: bool = False
    """Whether it is wrapped in the model's chat template."""
    shots_seed: int = 0
    """The seed with which the few-shot examples were drawn."""
    other_words: dict[str, int] = Field(default_factory=dict)
    """Further words that count for a label, each with the index of that label."""
    answer_prefix: str = ""
    """What the model writes before its label."""
    template_variables: dict[str, JsonValue] = Field(default_factory=dict)
    """Values that the model's chat template is given."""
    guard: bool = False
    """Whether the model's own chat template asks the question, and its reply starts with the verdict."""
    categories: dict[str, bool] = Field(default_factory=dict, exclude_if=lambda categories: not categories)
    """Whether each of a guard's categories counted as offensive. All of them do if only its verdict was scored."""
    parts: bool = Field(default=False, exclude_if=lambda parts: not parts)
    """Whether a server gets each message as a list of parts. Some chat templates drop a plain string."""


class ModelInfo(Strict):
    """The model, and every setting that can change a prediction. It is published: no secret or local path."""

    id: str
    """A Hub id, a folder's own name, `baseline`, `py:FILE:FUNCTION` or a served model's name."""
    kind: Kind
    backend: str
    revision: str | None = None
    """The Hub commit."""
    sha256: str | None = None
    """Of the model's files, where they are not on the Hub."""
    base_model: str | None = None
    """What an adapter is loaded onto, or what `darija-bench train` started from."""
    base_revision: str | None = None
    backbone: str | None = None
    """The architecture and its sizes, which a fine-tuned model shares with its base."""
    parameters: int | None = None
    dtype: str | None = None
    max_length: int | None = None
    prompt: PromptInfo | None = None
    max_new_tokens: int | None = None
    """Set when replies are generated and parsed, not scored."""
    request_fields: dict[str, JsonValue] | None = None
    """The fields that the user added to each request to a server, such as `reasoning_effort`."""
    label_map: dict[str, str] | None = None
    """The task's label for each of a classifier's outputs."""
    label_map_from: Literal["names", "user", "validation"] | None = None
    preprocess: str | None = None
    threshold: float | None = Field(default=None, ge=0, le=1)
    """The second label is predicted from this score upwards. With None, the likeliest label is."""
    false_alarms: float | None = Field(default=None, gt=0, lt=1)
    """The false-alarm rate for which the threshold was chosen on validation rows."""
    trust_remote_code: bool = False
    trained_on: str | None = None
    """The task whose train split it was trained on, where `darija-bench train` recorded that."""
    train_rows: int | None = None
    """How many rows it learnt from, before any attack."""
    adversarial: list[str] | None = None
    """The attacks that it was trained against."""
    training_seed: int | None = None
    """The seed of its training run, where `darija-bench train` recorded that."""
    training_recipe: str | None = None
    """A name and a hash of its training data and settings. Models that differ only by seed have the same one."""


def declared(about: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `ModelInfo` that `darija-bench train` stores with a model."""
    fields = {name: about.get(name) for name in ("trained_on", "train_rows", "preprocess", "adversarial")}
    return fields | {"training_seed": about.get("seed"), "training_recipe": about.get("recipe")}


@dataclass(frozen=True)
class Plan:
    """What a run would do, found without loading weights."""

    backend: str
    tokens: int | None = None
    """How many the model would read for the given texts."""
    details: dict[str, str] = field(default_factory=dict)
    """By heading: the exact prompt, the label tokens, the label map."""


class Model(Protocol):
    """A model, set up for one task. Opening one is cheap: weights load when they are first needed."""

    @property
    def info(self) -> ModelInfo: ...

    @property
    def fingerprint(self) -> str | None:
        """What else can change a prediction but must not be published, such as an endpoint. None: never cache."""

    def plan(self, texts: Sequence[str]) -> Plan: ...

    def answer(self, texts: Sequence[str]) -> Iterator[Batch]:
        """Predict every text once, in batches and in any order. Each batch is cached as it comes."""
