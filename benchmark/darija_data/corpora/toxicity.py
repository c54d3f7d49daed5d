"""The `toxicity` task: OSACT4, with its development set as the test."""

import regex

from darija_data.corpora.splitting import distinct, stratified, take
from darija_data.fetch import read_records
from darija_data.rows import Corpus, Row
from darija_data.text import script

VALIDATION_ROWS = 700


def prepare() -> Corpus:
    rows = []
    for id, record in read_records(["osact4-dev", "osact4-train"]).items():
        text = record.text.replace("<LF>", "\n").strip()
        tags = {"source": "osact4", "script": script(regex.sub("RT|@USER|URL", "", text))}
        rows.append(Row(id, text, int(record.label == "OFF"), tags))
    groups, dropped = distinct(rows)
    # Development rows were read first, so a text that stands in both sets leaves train and stays in the test.
    clean = [group[0] for group in groups if group[0].id.startswith("osact4-dev")]
    rest = [group[0] for group in groups if group[0].id.startswith("osact4-train")]
    validation, train = take(rest, VALIDATION_ROWS, "validation")
    return Corpus(train, validation, stratified(clean, "pool"), len(clean), dropped)
