"""The `sanad` task: 1,300 listed articles of each topic from SANAD's Khaleej part."""

from darija_data.corpora.selected import selected_records, split
from darija_data.rows import Corpus, Row
from darija_data.tasks import TASKS
from darija_data.text import script


def prepare() -> Corpus:
    rows = []
    for id, record in selected_records("sanad").items():
        text, label = record.text.strip("\ufeff \r\n"), TASKS["sanad"].labels.index(record.label.lower())
        rows.append(Row(id, text, label, {"source": "khaleej", "script": script(text)}))
    return split(rows)
