"""Changes that a reader barely sees: look-alike letters, stretched joins, invisible characters and vowel marks."""

import random
from collections.abc import Iterator

from darija_data.attacks.recipe import each_word
from darija_data.text import TATWEEL, letters, script

_SAME_LOOK = str.maketrans("كيىهةaceiopxyj", "کییھۃасеіорхуј")  # Persian and Urdu forms; Cyrillic for Latin
_DOTLESS = {"ب": "ٮ", "ف": "ڡ", "ق": "ٯ", "ن": "ں"}
_JOINS_FORWARD = "بتثجحخسشصضطظعغفقكلمنهيئگڭڤپچ"
_WORD_JOINER, _ZERO_WIDTH_SPACE = "\u2060", "\u200b"
_MARKS = "\u064e\u064f\u0650\u0652"  # fatha, damma, kasra, sukun


@each_word
def homoglyph(word: str, rng: random.Random) -> Iterator[str]:
    """Every letter that has a twin becomes it, and one letter loses its dots."""
    new = list(word.translate(_SAME_LOOK))
    if len(word) > 3 and (places := [at for at, letter in enumerate(new) if letter in _DOTLESS]):
        at = rng.choice(places)
        new[at] = _DOTLESS[new[at]]
    if len(word) > 2:
        yield "".join(new)


@each_word
def tatweel(word: str, rng: random.Random) -> Iterator[str]:
    """Joins are stretched, and one invisible character goes inside the word."""
    parts = letters(word)
    if len(parts) > 2:
        for at, part in enumerate(parts[:-1]):
            following = parts[at + 1][0]
            if part[0] in _JOINS_FORWARD and script(following) == "arabic" and following != "ء":
                parts[at] += "" if part[0] == "ل" and following in "اأإآ" else TATWEEL * rng.randint(1, 3)
        parts[rng.randrange(len(parts) - 1)] += _WORD_JOINER if script(word) == "arabic" else _ZERO_WIDTH_SPACE
        yield "".join(parts)


@each_word
def diacritics(word: str, rng: random.Random) -> Iterator[str]:
    """Each bare Arabic consonant gets a random vowel mark."""
    if len(parts := letters(word)) > 2:
        bare = [len(part) == 1 and script(part) == "arabic" and part not in "اآى" for part in parts]
        yield "".join(part + rng.choice(_MARKS) * mark for part, mark in zip(parts, bare, strict=True))
