"""The settings that users can give a model. The CLI's flags and the Python API's keywords are these fields."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from darija_bench._util.options import Pairs, Strict, settings_from
from darija_bench.models.backends import BACKENDS
from darija_data.plugins import plugin_names

Backend = str
Dtype = Literal["auto", "float32", "bfloat16", "float16"]


class ModelOptions(Strict):
    model_config = ConfigDict(validate_default=True)  # so that a default equals, even in type, the same value given

    revision: str | None = Field(default=None, description="The model's branch, tag or commit on the Hub.")
    dtype: Dtype = Field(
        default="auto",
        description="The precision of the model. `auto` picks the fastest one that gives float32's labels.",
    )
    device: str | None = Field(
        default=None, description="The device: cpu, cuda, cuda:1 or mps. The default is the best one available."
    )
    batch_tokens: int | None = Field(
        default=None, gt=0, description="The number of tokens in a batch. The default depends on the device."
    )
    max_length: int | None = Field(default=None, gt=0, description="Truncate texts to this many tokens.")
    label_map: Pairs = Field(
        default=None,
        description="Match the model's outputs to labels, such as LABEL_0=not_offensive,LABEL_1=offensive.",
    )
    preprocess: str | None = Field(
        default=None, description="Preprocess texts with {preprocessors} or py:FILE:FUNCTION."
    )
    threshold: float | None = Field(
        default=None, ge=0, le=1, description="Predict the second label, such as offensive, from this score upwards."
    )
    false_alarms: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="Choose the threshold that flags this share of harmless validation texts, such as 0.01.",
    )
    trust_remote_code: bool = Field(default=False, description="Allow custom code from the model repository to run.")
    allow_pickle: bool = Field(default=False, description="Load weights that exist only as pickle (.bin).")

    prompt: Path | None = Field(
        default=None, description="The prompt: a built-in one, such as french-v1, or a TOML file with your own."
    )
    shots: int = Field(default=0, ge=0, description="Number of few-shot examples in the prompt.")
    shots_seed: int = Field(default=0, ge=0, description="Seed for drawing the few-shot examples.")
    generate: bool = Field(default=False, description="Generate a reply and read the label from it.")
    max_new_tokens: int | None = Field(
        default=None, gt=0, description="The maximum number of tokens in a reply, reasoning included."
    )

    backend: Backend = Field(
        default="auto", description="The back end that runs the model: transformers, vllm or one from another package."
    )
    api_base: str | None = Field(
        default=None, description="The URL of an OpenAI-compatible server that runs the model."
    )
    reasoning_effort: str | None = Field(
        default=None, description="How much a served reasoning model thinks, such as low or high."
    )
    request_fields: str | None = Field(
        default=None, description='More fields for each request, as JSON: {"seed": 1}. The result records them.'
    )
    concurrency: int = Field(default=32, gt=0, description="Maximum number of requests at the same time.")
    timeout: float = Field(
        default=120, gt=0, le=86_400, description="Seconds to wait for a server's reply to one request."
    )
    tensor_parallel_size: int = Field(
        default=1, gt=0, description="The number of GPUs over which vLLM splits the model."
    )
    workers: int = Field(default=1, gt=0, description="The number of copies of the model that Ray runs.")
    ray_address: str | None = Field(default=None, description="The address of the Ray cluster that runs the workers.")

    @field_validator("request_fields", mode="before")
    @classmethod
    def _as_json(cls, fields: Any) -> Any:
        return json.dumps(fields, default=str) if isinstance(fields, dict) else fields

    @model_validator(mode="after")
    def _served(self) -> Self:
        if (self.reasoning_effort or self.request_fields) and self.api_base is None:
            raise ValueError("--reasoning-effort and --request-fields are sent to a server, so they need --api-base")
        return self

    @model_validator(mode="after")
    def _one_operating_point(self) -> Self:
        if self.threshold is not None and self.false_alarms is not None:
            raise ValueError("--false-alarms chooses the threshold, so give either it or --threshold")
        return self

    @field_validator("backend")
    @classmethod
    def _installed(cls, backend: str) -> str:
        if backend not in ("auto", *BACKENDS) and backend not in plugin_names("backend"):
            raise ValueError(f"choose one of {', '.join(['auto', *BACKENDS, *plugin_names('backend')])}")
        return backend


def model_options(**given: Any) -> ModelOptions:
    return settings_from(ModelOptions, given)
