"""What a language model is asked: a built-in prompt, a guard model's or the user's own, with any few-shot examples."""

import hashlib
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, JsonValue, ValidationError

from darija_bench._util.options import Strict, explain
from darija_bench.models.labels import label_given, nameless, naming_advice
from darija_bench.models.options import ModelOptions
from darija_bench.models.protocol import PromptInfo
from darija_data.errors import UserError
from darija_data.tasks import PROMPTS, Task
from darija_data.tasks.rows import Row

TEXT = "{text}"
CUSTOM = "custom"
ANSWER_CUE = "\nAnswer:"
REMINDER = "Do not explain. Reply with exactly one of these labels and nothing else: {labels}."
EXAMPLE_CHARACTERS = 400
GUARDS = Path(__file__).with_name("guards")


class PromptFile(Strict):
    template: str
    labels: dict[str, str | list[str]] | None = None
    system: str | None = None
    chat: bool | None = None
    answer_prefix: str = ""
    template_variables: dict[str, JsonValue] = Field(default_factory=dict)
    guard: bool = False
    categories: dict[str, bool] = Field(default_factory=dict)
    parts: bool = False


class GuardFile(PromptFile):
    models: str
    """A regular expression for the names of the models that get this prompt by default."""
    family: str
    """One for the names of all their versions. A version that no file's `models` matches is refused."""


File = TypeVar("File", bound=PromptFile)


@dataclass(frozen=True)
class Prompt:
    name: str
    template: str
    """Holds `{text}` once. What precedes the last blank line before it is the instruction, which is given once."""
    labels: tuple[str, ...]
    """The word that stands for each of the task's labels."""
    system: str | None = None
    chat: bool | None = None
    """Whether to use the model's chat template. None: when it has one."""
    shots: tuple[tuple[str, int], ...] = ()
    """Each few-shot example's text and label."""
    shots_seed: int = 0
    other_words: dict[str, int] = field(default_factory=dict)
    answer_prefix: str = ""
    template_variables: dict[str, JsonValue] = field(default_factory=dict)
    guard: bool = False
    """`PromptInfo` describes these five fields."""
    categories: dict[str, bool] = field(default_factory=dict, repr=False)
    """Whether each of a guard's categories counts as offensive."""
    parts: bool = field(default=False, repr=False)
    """Whether a message's content is a list of parts, and not a string."""
    default_of: Task | None = field(default=None, repr=False, compare=False)
    """The task, if this is its default prompt, which nobody asked for by name."""

    @property
    def words(self) -> dict[str, int]:
        """Every word that a model can answer with, and its label."""
        return {word: label for label, word in enumerate(self.labels)} | self.other_words

    def for_model(self, model: str) -> "Prompt":
        """A guard model gets its own prompt in place of the task's default. Its `parts` hold for any prompt."""
        name, task, related = model.rpartition("/")[2], self.default_of, []
        for path in sorted(GUARDS.glob("*.toml")):
            file = _read(path, GuardFile)
            if re.search(file.models, name, re.IGNORECASE):
                if task:
                    return _prompt(path.stem, _guard_file(path, task), task, self.shots)
                return replace(self, parts=self.parts or file.parts)
            if re.search(file.family, name, re.IGNORECASE):
                related.append(path.stem)
        if task and related:
            raise UserError(
                f"{name} is named like a guard model, but darija-bench has no prompt for this version. Give --prompt "
                "a file that asks as its model card does. If it is a copy of a version that has a prompt, give "
                f"--prompt {' or '.join(related)}."
                + (f" For the ordinary prompt, give --prompt {self.name}." if task.prompt else "")
            )
        return self

    def for_scoring(self) -> "Prompt":
        """Scoring reads the verdict alone, so every category counts, and the result says so."""
        if self.name == CUSTOM and not all(self.categories.values()):
            raise UserError(
                "The prompt file leaves out some [categories], but a model names them only in a generated reply. "
                "Add --generate."
            )
        return replace(self, categories=dict.fromkeys(self.categories, True))

    def messages(self, text: str) -> list[dict[str, Any]]:
        messages = [{"role": "system", "content": self.system}] if self.system else []
        *asked, question = self._questions(text)
        for example, (_, label) in zip(asked, self.shots, strict=True):
            messages += [{"role": "user", "content": example}, {"role": "assistant", "content": self._answer(label)}]
        messages.append({"role": "user", "content": question})
        return in_parts(messages) if self.parts else messages

    def plain(self, text: str) -> str:
        """For a model without a chat template. Its answer is `gap` and then a label."""
        *asked, question = (question + self._cue for question in self._questions(text))
        worked = [
            example + self.gap + self._answer(label) for example, (_, label) in zip(asked, self.shots, strict=True)
        ]
        return "\n\n".join([*filter(None, [self.system]), *worked, question])

    def insisting(self) -> "Prompt":
        """For a model that replied in prose: the same prompt, with a reminder at the end of its instruction."""
        before, _, after = self.template.partition(TEXT)
        instruction, blank, lead = before.rpartition("\n\n")
        reminder = REMINDER.format(labels=", ".join(f'"{word}"' for word in self.labels))
        return replace(self, template=f"{instruction}{blank}{reminder}\n\n{lead}{TEXT}{after}")

    @property
    def lead(self) -> str:
        """What stands before each text, such as `Comment: `."""
        return self.template.partition(TEXT)[0].rpartition("\n\n")[2]

    @property
    def gap(self) -> str:
        return "" if self.template[-1].isspace() else " "

    def info(self, chat: bool) -> PromptInfo:
        return PromptInfo(
            name=self.name,
            template=self.template,
            labels=list(self.labels),
            system=self.system,
            shots=len(self.shots),
            chat=chat,
            shots_seed=self.shots_seed,
            other_words=self.other_words,
            answer_prefix=self.answer_prefix,
            template_variables=self.template_variables,
            guard=self.guard,
            categories=self.categories,
            parts=self.parts,
        )

    @property
    def fingerprint(self) -> str:
        """Covers the examples' text and the reminder, which `info` leaves out."""
        return hashlib.sha256(ascii((self, REMINDER)).encode()).hexdigest()

    @property
    def _cue(self) -> str:
        return ANSWER_CUE if self.template.endswith(TEXT) else ""

    def _answer(self, label: int) -> str:
        return self.answer_prefix + self.labels[label]

    def _questions(self, text: str) -> list[str]:
        before, _, after = self.template.partition(TEXT)
        texts = [*(example for example, _ in self.shots), text]
        return [(self.lead if turn else before) + asked + after for turn, asked in enumerate(texts)]


def load_prompt(task: Task, options: ModelOptions, examples: Callable[[], Sequence[Row]]) -> Prompt:
    if options.prompt:
        name, file = _chosen(options.prompt, task)
    else:
        check_named(task)
        name, file = _default(task)
    prompt = _prompt(name, file, task, _choose_shots(examples, task, options), options.shots_seed)
    return prompt if options.prompt else replace(prompt, default_of=task)


def model_prompt(
    trained: Mapping[str, Any], task: Task, options: ModelOptions, examples: Callable[[], Sequence[Row]]
) -> Prompt:
    """The prompt that `darija-bench train` tuned a model on, if the task has its labels and the user gave no other."""
    if options.prompt or "prompt" not in trained or set(trained["labels"]) != set(task.labels):
        return load_prompt(task, options, examples)
    saved = PromptInfo(**trained["prompt"])
    file = prompt_file(saved, trained["labels"])
    return _prompt(saved.name, file, task, _choose_shots(examples, task, options), options.shots_seed)


def prompt_file(prompt: PromptInfo, labels: Sequence[str]) -> PromptFile:
    """The contents of a file that gives a recorded prompt again. `labels` are the names of its task's labels."""
    words: dict[str, str | list[str]] = {}
    for index, (label, word) in enumerate(zip(labels, prompt.labels, strict=False)):
        others = [other for other, counts_for in prompt.other_words.items() if counts_for == index]
        words[label] = [word, *others] if others else word
    return PromptFile.model_validate(prompt.model_dump(include=set(PromptFile.model_fields)) | {"labels": words})


def in_parts(messages: list[dict[str, str]]) -> list[dict[str, Any]]:
    """For chat templates that read a message as a list of texts and images, such as Llama Guard 3 1B's."""
    return [{**message, "content": [{"type": "text", "text": message["content"]}]} for message in messages]


def spoken(task: Task) -> list[str]:
    return [label.replace("_", " ") for label in task.labels]


def check_named(task: Task) -> None:
    if nameless(task):
        raise UserError(f"A prompt needs to say what the labels stand for: give --prompt.{naming_advice(task)}")


def _prompt(name: str, file: PromptFile, task: Task, shots: tuple[tuple[str, int], ...], seed: int = 0) -> Prompt:
    if shots and file.guard:
        raise UserError("A guard model judges one text at a time and takes no examples. Leave out --shots.")
    if file.categories and not (file.guard and task.offensive):
        raise UserError("[categories] in a prompt file needs `guard = true` and a task about offensive language.")
    words = _label_words((_default(task)[1] if file.labels is None else file).labels or {}, task)
    return Prompt(
        name,
        labels=tuple(first for first, *_ in words),
        other_words={word: label for label, (_, *others) in enumerate(words) for word in others},
        shots=shots,
        shots_seed=seed if shots else 0,
        **file.model_dump(exclude={"labels", "models", "family"}),
    )


def _chosen(given: Path, task: Task) -> tuple[str, PromptFile]:
    """A built-in prompt or the user's file. The task's name can be left out: `french-v1` is `hotels-french-v1`."""
    start = _default(task)[0].rpartition("-")[0] + "-"
    prompts = {path.stem: path for path in sorted(PROMPTS.glob("*.toml")) if not path.stem.startswith("nli-")}
    guards = {path.stem: path for path in sorted(GUARDS.glob("*.toml"))}
    if path := guards.get(str(given)):
        return path.stem, _guard_file(path, task)
    if path := prompts.get(str(given)) or prompts.get(start + str(given)):
        file = _read(path, PromptFile)
        if set(file.labels or ()) != set(task.labels):
            raise UserError(f"The prompt {path.stem} asks for other labels than {task.name} has. Choose another.")
        return path.stem, file
    if not given.suffix and not given.exists():
        names = [name for name in prompts if name.startswith(start) or not task.prompt]
        raise UserError(f"There is no prompt or file {given}. The built-in prompts are {', '.join([*names, *guards])}.")
    return CUSTOM, _read(given, PromptFile)


def _guard_file(path: Path, task: Task) -> PromptFile:
    if not task.offensive:
        raise UserError(
            f"A guard model ({path.stem}) only says whether a text is safe, and {task.name} has other labels. Choose "
            "a task about offensive language, or give --prompt a file that maps its verdicts to your labels."
        )
    return _read(path, GuardFile)


def _default(task: Task) -> tuple[str, PromptFile]:
    """For a user's own rows, it is made from the names of their labels."""
    if task.prompt:
        return task.prompt.name, PromptFile(template=task.prompt.template, labels=dict(task.prompt.labels))
    *first, last = (f'"{word}"' for word in spoken(task))
    template = f"Which label fits this text? Answer only {', '.join(first)} or {last}.\n\nText: {TEXT}"
    return "labels-v1", PromptFile(template=template, labels=dict(zip(task.labels, spoken(task), strict=True)))


def _read(path: Path, kind: type[File]) -> File:
    try:
        file = kind(**tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UserError(f"Cannot read the prompt file {path}: {error.strerror}.") from error
    except ValidationError as error:
        keys = ", ".join(PromptFile.model_fields)
        raise UserError(f"Bad prompt file {path}: {explain(error)} Its keys are {keys}.") from error
    except ValueError as error:
        raise UserError(
            f'The prompt file {path} is not TOML in UTF-8 ({error}). The shortest is: template = "Offensive? {TEXT}"'
        ) from error
    if file.template.count(TEXT) != 1 or TEXT in (file.system or ""):
        raise UserError(f"In {path}, write {TEXT} exactly once, in `template`, where the text goes.")
    return file


def _label_words(given: Mapping[str, str | list[str]], task: Task) -> list[list[str]]:
    words = {
        label_given(label, task): [word.strip() for word in ([listed] if isinstance(listed, str) else listed)]
        for label, listed in given.items()
    }
    every = [word.lower() for listed in words.values() for word in listed or [""]]
    if not len(given) == len(words) == len(task.labels) or not all(every) or len(set(every)) < len(every):
        raise UserError(
            f"In the prompt file, [labels] needs one word of its own for each label of {task.name}, or a list of "
            f"such words: {', '.join(task.labels)}."
        )
    return [words[label] for label in range(len(task.labels))]


def _choose_shots(
    examples: Callable[[], Sequence[Row]], task: Task, options: ModelOptions
) -> tuple[tuple[str, int], ...]:
    """As many of each label as the count allows. Hashes order them, so every run and Python version agrees."""
    if not (count := options.shots):
        return ()
    if not (rows := examples()):
        raise UserError("--shots would take its examples from your test rows. Write examples into a --prompt file.")
    salt = f"{options.shots_seed} " if options.shots_seed else ""
    shuffled = sorted(rows, key=lambda row: hashlib.sha256(f"{salt}{row.id}".encode()).digest())
    by_label = [[row for row in shuffled if row.label == label] for label in range(len(task.labels))]
    most = len(by_label) * min(map(len, by_label))
    if count > most:
        raise UserError(f"The validation rows of {task.name} give at most {most} balanced examples: lower --shots.")
    chosen = [row for turn in zip_longest(*by_label) for row in turn][:count]
    chosen.sort(key=lambda row: hashlib.sha256(f"order {salt}{row.id}".encode()).digest())
    return tuple((_shortened(row.text), row.label) for row in chosen)


def _shortened(text: str) -> str:
    return text if len(text) <= EXAMPLE_CHARACTERS else text[:EXAMPLE_CHARACTERS].rsplit(" ", 1)[0]
