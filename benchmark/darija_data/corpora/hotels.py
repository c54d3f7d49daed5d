"""The `hotels` task: HARD-derived reviews. The listed rows are those that a hotel-or-not filter kept."""

import regex

from darija_data.corpora.selected import selected_records, split
from darija_data.rows import Corpus, Row
from darija_data.tasks import TASKS
from darija_data.text import script

# The site puts its word for the score, with a full stop right after it, before the review. Guests' own titles are
# followed by a space first.
_SCORE_WORD = regex.compile(r"^(?:استثنائي|ممتاز|رائع|جيد جدا|جيد|مقبول|مخيب للأمل|ضعيف جدا|ضعيف)\.[\s.]*")


def strip_score_word(text: str) -> str:
    return _SCORE_WORD.sub("", text.strip())


def prepare() -> Corpus:
    rows = []
    for id, record in selected_records("hotels").items():
        text, label = strip_score_word(record.text), TASKS["hotels"].labels.index(record.label.lower())
        rows.append(Row(id, text, label, {"source": "reviews", "script": script(text)}))
    return split(rows)
