"""BERT and its copies on sequences of any lengths laid end to end, so that every batch is full and has one shape.

Only attention needs to know where a sequence ends. These models classify from the first token, so after the last
layer's attention only each sequence's first token goes on.
"""

from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import torch
from transformers import AttentionInterface

_POSITIONS_FOLLOW_PADDING = {
    "bert": False,
    "camembert": True,
    "electra": False,
    "roberta": True,
    "xlm-roberta": True,
}
_NAME = "darija_packed"
_ROUND_TO = 64  # tokens; the CPU builds a kernel for each new shape
_runs: ContextVar[list[tuple[int, int]]] = ContextVar(_NAME)
"""Each run of sequences that are equally long: their length and their number."""


class Tokens(NamedTuple):
    ids: list[int]
    segments: list[int] | None = None
    """Which half of a pair each token is in, for the models that are told."""


def can_pack(model: Any) -> bool:
    known = type(model).__module__.startswith("transformers.") and model.config.model_type in _POSITIONS_FOLLOW_PADDING
    return known and not model.config.is_decoder


def full_batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Positions, shortest first, in batches of at most `budget` tokens."""
    batch: list[int] = []
    tokens = 0
    for position in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and tokens + lengths[position] > budget:
            yield batch
            batch, tokens = [], 0
        batch.append(position)
        tokens += lengths[position]
    if batch:
        yield batch


def packed_logits(model: Any, sequences: Sequence[Tokens]) -> Any:
    lengths = [len(sequence.ids) for sequence in sequences]
    filler = [0] * (-sum(lengths) % _ROUND_TO)
    columns: dict[str, list[Sequence[int]]] = {
        "input_ids": [sequence.ids for sequence in sequences],
        "token_type_ids": [segments or [0] * len(ids) for ids, segments in sequences],
        "position_ids": [_positions(sequence.ids, model.config) for sequence in sequences],
    }
    inputs = {
        name: torch.tensor([[value for row in rows for value in row] + filler], device=model.device)
        for name, rows in columns.items()
    }
    firsts = [0, *accumulate(lengths[:-1])]
    last = model.base_model.encoder.layer[-1].attention.output
    usual, model.config._attn_implementation = model.config._attn_implementation, _NAME
    token = _runs.set([(length, len(list(run))) for length, run in groupby(lengths)])
    try:
        with last.register_forward_pre_hook(lambda _, states: tuple(state[0, firsts, None] for state in states)):
            return model(**inputs).logits
    finally:
        _runs.reset(token)
        model.config._attn_implementation = usual


def _positions(ids: list[int], config: Any) -> Sequence[int]:
    if not _POSITIONS_FOLLOW_PADDING[config.model_type]:
        return range(len(ids))
    counted = [token != config.pad_token_id for token in ids]
    return [config.pad_token_id + count * counts for count, counts in zip(accumulate(counted), counted, strict=True)]


def _attention(_: Any, query: Any, key: Any, value: Any, mask: None, scaling: float, **__: Any) -> tuple[Any, None]:
    """Takes (1, heads, tokens, width) and gives (1, tokens, heads, width)."""
    mixed, start = torch.empty_like(query.transpose(1, 2)), 0
    for length, count in _runs.get():
        run = slice(start, start := start + length * count)
        q, k, v = (part[0, :, run].unflatten(1, (count, length)).transpose(0, 1) for part in (query, key, value))
        if query.is_cpu and query.dtype == torch.bfloat16:  # there, two plain products beat the fused kernel
            attended = (k @ q.mT).mul_(scaling).softmax(-2).mT @ v
        else:
            attended = torch.nn.functional.scaled_dot_product_attention(q, k, v, scale=scaling)
        mixed[0, run].unflatten(0, (count, length)).copy_(attended.transpose(1, 2))
    mixed[0, start:] = 0
    return mixed, None


AttentionInterface.register(_NAME, _attention)
