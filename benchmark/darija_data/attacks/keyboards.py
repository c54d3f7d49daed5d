"""Which letters lie side by side on a keyboard, and which look or sound alike."""

from collections import defaultdict

ARABIC_LETTERS = "ابتثجحخدذرزسشصضطظعغفقكلمنهوي"
LATIN_LETTERS = "abcdefghijklmnopqrstuvwxyz"

# A space stands for a key that types no single letter.
_ARABIC_ROWS = ("ضصثقفغعهخحجد", "شسيبلاتنمكط", "ئءؤر ىةوزظ")
_AZERTY_ROWS = ("azertyuiop", "qsdfghjklm", "wxcvbn")
_ALIKE = "بتثني جحخ دذ رز سش صض طظ عغ فق سص تط دض ذز قك هح اأإآ هة يى aeo iey ou bp dt ckq fv gj mn sz uw lr"


def _adjacent() -> dict[str, str]:
    keys = {
        letter: (board, row, column + row / 2)  # each row is shifted by half a key
        for board, rows in enumerate((_ARABIC_ROWS, _AZERTY_ROWS))
        for row, letters in enumerate(rows)
        for column, letter in enumerate(letters)
        if letter != " "
    }
    return {
        letter: "".join(
            other
            for other, (its_board, its_row, its_place) in keys.items()
            if other != letter and its_board == board and abs(its_row - row) <= 1 and abs(its_place - place) <= 1
        )
        for letter, (board, row, place) in keys.items()
    }


def _alike() -> dict[str, str]:
    alike: dict[str, str] = defaultdict(str)
    for group in _ALIKE.split():
        for letter in group:
            alike[letter] += group.replace(letter, "")
    return dict(alike)


ADJACENT = _adjacent()
ALIKE = _alike()
