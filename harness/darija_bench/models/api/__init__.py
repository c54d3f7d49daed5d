"""Models behind an OpenAI-compatible server. Nothing here needs torch."""

from darija_bench.models.api.model import ServedModel, generator

__all__ = ["ServedModel", "generator"]
