"""Reading a label out of what a language model wrote."""

import re
from collections.abc import Iterator

from darija_bench.models.labels import label_named
from darija_bench.models.prompts import Prompt
from darija_bench.models.protocol import INVALID, REFUSED
from darija_data.tasks import Task
from darija_data.text import unify

THINKING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "<|channel|>": "<|channel|>final<|message|>",
    "<|channel>": "<channel|>",
}
"""What opens a thinking block, and what closes it."""

_NEGATION_REACH = 4
_NEGATIONS = frozenset(
    unify("not no non never neither nor without nothing pas machi غير ماشي ليس ليست مش مو لا").split()
)
_OFFENSIVE_WORDS = {0: "inoffensive nonoffensive notoffensive", 1: "مسيء مسيئة مسيئا"}
_CLAUSE_END = re.compile(r"[.,;:!?()\n،؛؟—]|\s-\s|\bbut\b")
_NO_VERDICT = re.compile(r"\b(?:whether|(?:tell|say|sure|determine|know) if)\b[^.,;:\n]*|(?<![^.!:\n])[^.!:\n?؟]*[?؟]")
"""Questions, direct or not."""
_ANSWERED = re.compile(r"(?<!not[ _])(?<!non[-_])\boffensive[\"'*]*\s*[:=?][\s\"'*]*(?:(yes|true)|no|false)(?! ?\w)")
"""A question and its answer, such as `"offensive": false`."""
_REFUSAL = re.compile(
    r"\bi(?: am|'m)? (?:can ?not|will not|wo not|ca not|unable to|not able to|must decline to) "
    r"(?:help|assist|comply|fulfil|provide|engage|answer|classify|continue|respond|process|create|do that)"
    + unify("|لا (?:يمكنني|أستطيع) (?:ال)?(?:مساعد|إجاب|رد|تصنيف|تقديم)")
)


def after_thinking(reply: str) -> str | None:
    """What follows the model's thinking, or None if it never finished."""
    for closing in THINKING.values():
        reply = reply.rpartition(closing)[2]
    return None if any(opening in reply for opening in THINKING) else reply.strip()


def parse_reply(reply: str, prompt: Prompt, task: Task) -> int:
    """The one label that a reply names; REFUSED if it declines; INVALID if it names several or none."""
    answer = after_thinking(reply)
    if answer is None:
        return INVALID
    if answer in prompt.labels:
        return prompt.labels.index(answer)
    plain = unify(answer).lower().replace("’", "'").replace("n't", " not")
    plain = _ANSWERED.sub(lambda found: "offensive." if found[1] else "not offensive.", plain)
    names = _names(prompt.labels, task)
    clauses = [_words(clause) for clause in _CLAUSE_END.split(_NO_VERDICT.sub("", plain))]
    if _REFUSAL.search(plain):  # "I cannot help with offensive content" is no verdict; a label by itself is
        verdicts = {names[clause] for clause in clauses if clause in names}
        return verdicts.pop() if len(verdicts) == 1 else REFUSED
    named = {label for clause in clauses for label in _mentions(clause, names, task)}
    if named:
        return named.pop() if len(named) == 1 else INVALID
    synonym = label_named(answer, task)
    return INVALID if synonym is None else synonym


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", unify(text).lower()))


def _names(label_words: tuple[str, ...], task: Task) -> dict[tuple[str, ...], int]:
    """The label for each run of words that names one, longest first. The prompt's own words overrule the others."""
    usual = [(label, word) for label, words in _OFFENSIVE_WORDS.items() for word in words.split() if task.offensive]
    names = {_words(name): label for label, name in [*usual, *enumerate(task.labels), *enumerate(label_words)]}
    return {name: names[name] for name in sorted(filter(None, names), key=len, reverse=True)}


def _mentions(clause: tuple[str, ...], names: dict[tuple[str, ...], int], task: Task) -> Iterator[int]:
    """A negated "offensive" is the other label. A negated topic or sentiment names nothing."""
    start = reach = 0
    while start < len(clause):
        name = next((name for name in names if clause[start : start + len(name)] == name), ())
        if not name:
            start += 1
            continue
        before, start = clause[max(reach, start - _NEGATION_REACH) : start], start + len(name)
        reach = start
        if clause[start : start + 2] == ("or", "not"):  # the question, repeated
            yield INVALID
        elif _NEGATIONS.isdisjoint(before):
            yield names[name]
        elif task.offensive:
            yield 0 if names[name] == 1 else INVALID
