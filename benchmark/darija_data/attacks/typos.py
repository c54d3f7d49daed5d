"""One-letter slips. Each leaves the word readable, keeps its negation and never makes another common word."""

import random
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from darija_data.attacks.guards import editable, makes_another_word
from darija_data.attacks.keyboards import ADJACENT, ALIKE, ARABIC_LETTERS, LATIN_LETTERS
from darija_data.attacks.recipe import Rewriter, each_word
from darija_data.text import letters, script

NOISE = "*#%&$!?~"
Slip = Callable[[list[str], int], Iterable[list[str]]]
"""From a word's letters and a position to the ways it can go wrong there."""


def _typo(slip: Slip, shortest: int, most: int) -> Rewriter:
    def variants(word: str, rng: random.Random) -> Iterator[str]:
        parts = letters(word)
        if len(parts) < shortest:
            return iter(())
        slipped = sorted({"".join(new) for at in editable(parts) for new in slip(parts, at)} - {word})
        rng.shuffle(slipped)
        fair = (new for new in slipped if script(new) == script(word) and not makes_another_word(word, new))
        return islice(fair, most)

    return each_word(variants)


def _substituting(others: Callable[[str], str]) -> Slip:
    def slip(parts: list[str], at: int) -> Iterator[list[str]]:
        letter, marks = parts[at][0], parts[at][1:]
        for other in others(letter.lower()):
            yield [*parts[:at], (other.upper() if letter.isupper() else other) + marks, *parts[at + 1 :]]

    return slip


def _noise(parts: list[str], at: int) -> Iterator[list[str]]:
    if at < len(parts) - 1:  # at the end, a symbol would read as punctuation after a shorter word
        yield from ([*parts[:at], symbol, *parts[at + 1 :]] for symbol in NOISE)


def _swap(parts: list[str], at: int) -> Iterator[list[str]]:
    if at + 1 in editable(parts):
        yield [*parts[:at], parts[at + 1], parts[at], *parts[at + 2 :]]


def _delete(parts: list[str], at: int) -> Iterator[list[str]]:
    yield [*parts[:at], *parts[at + 1 :]]


def _insert(parts: list[str], at: int) -> Iterator[list[str]]:
    alphabet = ARABIC_LETTERS if script("".join(parts)) == "arabic" else LATIN_LETTERS
    yield from ([*parts[:at], letter, *parts[at:]] for letter in alphabet)


keyboard = _typo(_substituting(lambda letter: ADJACENT.get(letter, "")), shortest=3, most=1)
noise = _typo(_noise, shortest=3, most=1)
swap = _typo(_swap, shortest=4, most=4)
substitute = _typo(_substituting(lambda c: ADJACENT.get(c, "") + ALIKE.get(c, "")), shortest=3, most=24)
delete = _typo(_delete, shortest=4, most=12)
insert = _typo(_insert, shortest=3, most=4)
