"""An encoder whose attention and gradients guide an attack."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from darija_bench.attacking.victims import BlackBox
from darija_bench.hardware import has_bf16
from darija_bench.models.hf.batching import by_length, token_budget
from darija_bench.models.hf.checkpoint import Checkpoint
from darija_bench.models.labels import merging
from darija_bench.models.protocol import Model
from darija_bench.terminal import progress
from darija_data.attacks.recipe import Change, Ranking, Scores, Spot
from darija_data.tasks import Task
from darija_data.text import words


class _Inside(NamedTuple):
    """By word, each summed over the word's tokens."""

    attention: Scores
    """From the first token, in the last layer, averaged over heads."""
    gradient_size: Scores
    gradient: Scores
    """Of the label's loss, by the input embeddings."""


class WhiteBox(BlackBox):
    def __init__(self, model: Model, task: Task, checkpoint: Checkpoint) -> None:
        super().__init__(model, task)
        self._checkpoint = checkpoint
        self._insides: dict[tuple[str, int], _Inside] = {}

    def importance(self, ranking: Ranking, texts: Sequence[str], labels: Sequence[int]) -> list[Scores]:
        if ranking == "leave-one-out":
            return super().importance(ranking, texts, labels)
        insides = self._look_inside(list(zip(texts, labels, strict=True)))
        return [inside.attention if ranking == "attention" else inside.gradient_size for inside in insides]

    def expected_harm(self, spot: Spot, changes: Sequence[Change]) -> Scores:
        """HotFlip's first-order estimate. An edit cuts a word into other tokens, so their mean vectors stand for it."""
        (inside,) = self._look_inside([(spot.text, spot.label)])
        gradient = inside.gradient[words(spot.text).index(spot.word)]
        spellings = [f" {word}" for word in (spot.word.text, *(change.new for change in changes))]
        table = self._network.get_input_embeddings().weight
        tokens = self._checkpoint.tokenizer(spellings, add_special_tokens=False)["input_ids"]
        vectors = torch.stack([table[ids].float().sum(0) / max(len(ids), 1) for ids in tokens]).cpu().numpy()
        return (vectors[1:] - vectors[0]) @ gradient

    @cached_property
    def _network(self) -> Any:
        dtype = torch.bfloat16 if has_bf16(self._checkpoint.device) else torch.float32
        return self._checkpoint.load(AutoModelForSequenceClassification, dtype, attn_implementation="eager")

    def _look_inside(self, rows: Sequence[tuple[str, int]]) -> list[_Inside]:
        if new := [row for row in rows if row not in self._insides]:
            lengths = list(map(len, self._encode([text for text, _ in new])["input_ids"]))
            with progress("Attention and gradients", len(new)) as advance:
                for batch in by_length(lengths, token_budget(self._checkpoint.device, None)):
                    self._run([new[i] for i in batch])
                    advance(len(batch))
        return [self._insides[row] for row in rows]

    def _encode(self, texts: list[str], **settings: Any) -> Any:
        return self._checkpoint.tokenizer(texts, truncation=True, max_length=self._checkpoint.max_length, **settings)

    def _run(self, rows: list[tuple[str, int]]) -> None:
        inputs = self._encode([t for t, _ in rows], padding=True, return_offsets_mapping=True, return_tensors="pt")
        offsets, inputs = inputs.pop("offset_mapping").numpy(), inputs.to(self._network.device)
        embedded = self._network.get_input_embeddings()(inputs.pop("input_ids")).requires_grad_()
        output = self._network(inputs_embeds=embedded, **inputs, output_attentions=True)
        belongs = torch.tensor(merging(self.model.info.label_map or {}, self._task).T[[label for _, label in rows]] > 0)
        logits, belongs = output.logits.float(), belongs.to(embedded.device)
        # The log-odds against the label have the loss's direction, and do not vanish where the model is sure.
        against = logits.masked_fill(belongs, -torch.inf).logsumexp(1) - logits.masked_fill(
            ~belongs, -torch.inf
        ).logsumexp(1)
        gradients = torch.autograd.grad(against.sum(), embedded)[0].float().cpu().numpy()
        attentions = output.attentions[-1].detach().float().mean(1)[:, 0].cpu().numpy()
        for row, spans, attention, gradient in zip(rows, offsets, attentions, gradients, strict=True):
            bounds = np.array([(word.start, word.end) for word in words(row[0])]).reshape(-1, 2)
            within = ((spans[:, 0] < bounds[:, 1:]) & (spans[:, 1] > bounds[:, :1])).astype(np.float32)
            self._insides[row] = _Inside(within @ attention, within @ np.abs(gradient).sum(1), within @ gradient)
