import random
from collections import Counter

from darija_data.corpora.splitting import distinct, near_pairs, stratified
from darija_data.rows import Row


def test_duplicates_are_grouped_and_conflicts_dropped():
    texts = [
        ("زوين بزاف", 0),
        ("زويـــن بزاف", 0),
        ("مشيت للسوق اليوم وشريت الخضرة والفواكه كاملة", 0),
        ("مشيت للسوق اليوم وشريت الخضرة والفواكه كاملة صافي", 0),
        ("نتا واعر", 0),
        ("نتا واعر!", 1),
        ("...", 0),
    ]
    groups, dropped = distinct([Row(str(i), text, label) for i, (text, label) in enumerate(texts)])
    assert [[row.id for row in group] for group in groups] == [["0", "1"], ["2", "3"]]
    assert dropped == {"empty": 1, "conflicting labels": 2, "duplicate": 2}


def test_a_test_row_with_tatweel_is_found_in_train():
    assert list(near_pairs(["شي حاجة اخرى", "زويـــن بزاف"], ["زوين بزاف"])) == [(1, 0)]


def test_every_prefix_is_stratified_whatever_the_input_order():
    rng = random.Random(0)
    rows = [Row(str(i), "", int(rng.random() < 0.3), {"source": rng.choice("aab")}) for i in range(1000)]
    ordered = stratified(rows, "seed")
    assert ordered == stratified(rows[::-1], "seed") != stratified(rows, "other")
    whole = Counter((row.label, row.tags["source"]) for row in rows)
    for size in (10, 57, 400):
        part = Counter((row.label, row.tags["source"]) for row in ordered[:size])
        assert all(abs(part[key] - count * size / 1000) <= 1.5 for key, count in whole.items())
