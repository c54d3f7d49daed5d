"""Running a model with a classification head on token sequences, with no padding."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForSequenceClassification

from darija_bench.models.hf.batching import halving
from darija_bench.models.hf.checkpoint import Checkpoint
from darija_bench.models.hf.fast_linear import accelerate

_POOL_FIRST_TOKEN = {"bert", "camembert", "electra", "roberta", "xlm-roberta"}


class Tokens(NamedTuple):
    ids: list[int]
    segments: list[int] | None = None
    """Which half of a pair each token is in, for the models that are told."""


class Encoder:
    """A batch holds sequences of one length. No work goes into padding, and it cannot leak into an answer."""

    def __init__(self, checkpoint: Checkpoint, dtype: str, budget: int) -> None:
        self.dtype, self._budget = dtype, budget
        self.model = checkpoint.load(AutoModelForSequenceClassification, dtype)
        text_config = self.model.config.get_text_config()
        if getattr(text_config, "pad_token_id", None) is None:
            text_config.pad_token_id = -1  # decoders take no batch without one; no token has this id
        if hasattr(text_config, "use_cache"):
            text_config.use_cache = False
        # Encoder-decoders pool at the last end-of-text token, and need as many of those in every row.
        self._end = text_config.eos_token_id if self.model.config.is_encoder_decoder else None
        accelerate(self.model)
        if type(self.model).__module__.startswith("transformers.") and text_config.model_type in _POOL_FIRST_TOKEN:
            sample = checkpoint.tokenizer("واش هادشي مزيان؟", truncation=True, max_length=checkpoint.max_length)
            self._skip_unpooled_tokens(Tokens(sample["input_ids"]))

    def logits(self, sequences: Sequence[Tokens]) -> NDArray[np.float64]:
        alike = defaultdict(list)
        for position, (ids, _) in enumerate(sequences):
            alike[len(ids), 0 if self._end is None else ids.count(self._end)].append(position)
        logits = np.empty((len(sequences), self.model.config.num_labels))

        def run(positions: Sequence[int]) -> NDArray[np.float32]:
            return self._run([sequences[position] for position in positions])

        for (length, _), positions in alike.items():
            batches = min(-(-len(positions) * length // self._budget), len(positions))
            for start in range(batches):
                for done, output in halving(run, positions[start::batches]):
                    logits[list(done)] = output
        return logits

    @torch.inference_mode()
    def _run(self, sequences: Sequence[Tokens]) -> NDArray[np.float32]:
        ids = torch.tensor([sequence.ids for sequence in sequences], device=self.model.device)
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        if sequences[0].segments is not None:
            inputs["token_type_ids"] = torch.tensor([sequence.segments for sequence in sequences], device=ids.device)
        return self.model(**inputs).logits.float().cpu().numpy()

    def _skip_unpooled_tokens(self, sample: Tokens) -> None:
        """BERT and its copies classify from the first token, so their last layer can drop the rest after attention."""
        plain = self._run([sample])
        last = self.model.base_model.encoder.layer[-1].attention.output
        hook = last.register_forward_pre_hook(_first_token)
        if not np.allclose(self._run([sample]), plain, atol=1e-4 if self.dtype == "float32" else 0.05):
            hook.remove()


def _first_token(_: Any, states: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(state[:, :1] for state in states)
