"""The settings that users can give a model. The CLI's flags and the Python API's keywords are these fields."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from darija_bench.schema import Strict

Backend = Literal["auto", "transformers", "vllm"]
Dtype = Literal["auto", "float32", "bfloat16", "float16"]


class ModelOptions(Strict):
    backend: Backend = "auto"
    revision: str | None = None
    dtype: Dtype = "auto"
    device: str | None = None
    batch_tokens: int | None = Field(default=None, gt=0)
    max_length: int | None = Field(default=None, gt=0)
    label_map: dict[str, str] | None = None
    preprocess: str | None = None
    trust_remote_code: bool = False
    allow_pickle: bool = False

    prompt: Path | None = None
    shots: int = Field(default=0, ge=0)
    generate: bool = False
    max_new_tokens: int | None = Field(default=None, gt=0)

    api_base: str | None = None
    concurrency: int = Field(default=32, gt=0)
    tensor_parallel_size: int = Field(default=1, gt=0)
    workers: int = Field(default=1, gt=0)
    ray_address: str | None = None
