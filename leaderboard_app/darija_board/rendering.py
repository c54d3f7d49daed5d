"""The templates. Whatever they are given stays text: markup is escaped, and control characters are spelled out."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from darija_bench.figures.statistics import ALPHA, RESAMPLES
from darija_bench.formatting import p_value, percent, visible
from darija_bench.submissions.validation import Flag
from darija_board.board import KINDS, SIZES, UNSTATED
from darija_data.attacks.catalogue import ATTACKS
from darija_data.release import RELEASE
from darija_data.tasks import CLEAN


def signed(value: float) -> str:
    """A difference in points, with a true minus sign."""
    return f"{100 * value:+z.1f}".replace("-", "−").replace("+0.0", "0.0")


def count(parameters: int | None) -> str:
    if parameters is None:
        return "-"
    rounded = float(f"{parameters:.3g}")
    power = sum(rounded >= 1000**step for step in range(1, 5))
    return f"{rounded / 1000**power:g}{('', 'k', 'M', 'B', 'T')[power]}"


def title_of(split: str) -> str:
    return "Clean text" if split == CLEAN else ATTACKS[split].title


def _as_text(value: Any) -> Any:
    return (
        visible(value) if isinstance(value, str) and not (isinstance(value, Markup) or value.isprintable()) else value
    )


_templates = Environment(
    loader=PackageLoader("darija_board"),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "percent": percent,
    "signed": signed,
    "p_value": p_value,
    "parameters": count,
    "title_of": title_of,
    "thousands": "{:,}".format,
    "label": lambda name: name.replace("_", " "),
}
_templates.tests["significant"] = lambda p: p is not None and p < ALPHA
_templates.globals |= {
    "CLEAN": CLEAN,
    "RELEASE": RELEASE,
    "RESAMPLES": RESAMPLES,
    "KINDS": list(KINDS.values()),
    "SIZES": [*SIZES, UNSTATED],
    "Flag": Flag,
}


def render(template: str, **context: Any) -> str:
    return _templates.get_template(f"{template}.html").render(context)
