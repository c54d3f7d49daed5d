"""Synonyms from a masked language model."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import regex
import torch
from transformers import AutoModelForMaskedLM

from darija_bench.attacking.embedding import Embedder, cosine, load_frozen
from darija_bench.models.hf.batching import by_length, token_budget
from darija_data.attacks.guards import is_negation
from darija_data.attacks.recipe import Change, Spot, replacements
from darija_data.rows import Row
from darija_data.text import fold, words

MASKED_LM = "FacebookAI/xlm-roberta-base"
_CONTEXT = 60  # characters on each side
_PROPOSALS = 30
_CLOSE = 0.9
_OPPOSED = 1.0  # log-odds
_CLITICS = regex.compile(r"^[وف]?[بك]?(?:ال|لل)|^و")
_ENDINGS = regex.compile(r"(?:ات|ون|ين|ها|هم|ه|ا)$")


class MaskedLmSynonyms:
    """Words that fit the gap and lie close to the old word, with the same clitics and another stem.

    Antonyms fit the same gaps as synonyms. So a word is also refused when the train split shows that it leans to
    another label than the word that it would replace.
    """

    def __init__(self, embed: Embedder, train: Sequence[Row], name: str = MASKED_LM) -> None:
        self._embed, self._name = embed, name
        self._seen: list[Counter[str]] = [Counter() for _ in range(1 + max(row.label for row in train))]
        for row in train:
            self._seen[row.label].update(set(fold(row.text).split()))

    def __call__(self, spots: Sequence[Spot]) -> list[list[Change]]:
        proposals = [
            [new for new in proposed if self._may_replace(spot.word.text, new)]
            for spot, proposed in zip(spots, self._propose(spots), strict=True)
        ]
        self._embed([spot.word.text for spot in spots] + [new for proposed in proposals for new in proposed])
        options = []
        for spot, proposed in zip(spots, proposals, strict=True):
            closeness = cosine(self._embed(proposed), self._embed([spot.word.text])) if proposed else np.zeros(0)
            close = [proposed[i] for i in np.argsort(-closeness, kind="stable") if closeness[i] >= _CLOSE]
            options.append(replacements(spot.word, close))
        return options

    def _may_replace(self, old: str, new: str) -> bool:
        (old_clitic, old_stem), (new_clitic, new_stem) = _parts(old), _parts(new)
        if old_clitic != new_clitic or old_stem in new_stem or new_stem in old_stem or is_negation(new):
            return False
        before, after = self._leaning(old), self._leaning(new)
        if before.max() < _OPPOSED / 2:
            return bool(after.max() < _OPPOSED)
        return bool(after.argmax() == before.argmax() and after.max() >= _OPPOSED / 2)

    def _leaning(self, word: str) -> Any:
        """By label, how much likelier the word is there than in the mean of the others, as a logarithm."""
        counts = np.array([seen[fold(word)] + 2 for seen in self._seen])
        return np.log(counts * (len(counts) - 1) / (counts.sum() - counts))

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[str]]:
        """The model, its tokenizer, and the whole Arabic words in its vocabulary."""
        network, tokenizer = load_frozen(AutoModelForMaskedLM, self._name)
        known = sorted({word for seen in self._seen for word in seen})
        common = {word for word in known if len(word) > 2 and sum(seen[word] for seen in self._seen) >= 5}
        pieces = (piece.lstrip("▁") for piece in tokenizer.get_vocab())
        spelt = sorted({p for p in pieces if regex.fullmatch(r"[ء-غف-ي]+", p) and fold(p) in common})
        ids = tokenizer([f" {word}" for word in spelt], add_special_tokens=False)["input_ids"]
        whole = {word: one[0] for word, one in zip(spelt, ids, strict=True) if len(one) == 1}
        # Only these words can be proposed, so the output layer is cut down to them.
        head, kept = network.get_output_embeddings(), torch.nn.Linear(1, 1)
        kept.weight, kept.bias = (torch.nn.Parameter(part[list(whole.values())]) for part in (head.weight, head.bias))
        network.set_output_embeddings(kept)
        return network, tokenizer, list(whole)

    @torch.no_grad()
    def _propose(self, spots: Sequence[Spot]) -> list[list[str]]:
        network, tokenizer, vocabulary = self._loaded
        proposals: list[list[str]] = [[] for _ in spots]
        asked = [i for i, spot in enumerate(spots) if regex.fullmatch(r"[ء-غف-ي]{3,}", spot.word.text)]
        gaps = [_gap(spots[i], tokenizer.mask_token) for i in asked]
        ids = tokenizer(gaps)["input_ids"] if gaps else []
        for batch in by_length(list(map(len, ids)), token_budget(str(network.device), None)):
            inputs = tokenizer.pad({"input_ids": [ids[i] for i in batch]}, return_tensors="pt").to(network.device)
            at = (inputs["input_ids"] == tokenizer.mask_token_id).int().argmax(1)
            logits = network(**inputs).logits[range(len(batch)), at]
            for i, best in zip(batch, logits.topk(min(_PROPOSALS, len(vocabulary))).indices.tolist(), strict=True):
                proposals[asked[i]] = [vocabulary[index] for index in best]
        return proposals


def _gap(spot: Spot, mask: str) -> str:
    near = [w for w in words(spot.text) if spot.word.start - _CONTEXT < w.end and w.start < spot.word.end + _CONTEXT]
    return spot.text[near[0].start : spot.word.start] + mask + spot.text[spot.word.end : near[-1].end]


def _parts(word: str) -> tuple[str, str]:
    """A word's clitics with its ending, which a synonym must share, and its stem."""
    folded = fold(word)
    start, end = _CLITICS.search(folded), _ENDINGS.search(folded)
    stem = folded[start.end() if start else 0 : end.start() if end else None]
    return f"{start[0] if start else ''}-{end[0] if end else ''}", stem
