"""How each task's rows are chosen from its sources. Only freezing runs this; users rebuild from the release."""

from importlib import import_module

from darija_data.rows import Corpus
from darija_data.tasks import Task


def prepare(task: Task) -> Corpus:
    return import_module(f"{__name__}.{task.name}").prepare()
