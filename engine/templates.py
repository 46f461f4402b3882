"""Fill in pages and styles. Every value is escaped, so users' text stays text."""

from functools import cache

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .paths import RESOURCES


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    loader = FileSystemLoader(RESOURCES / "templates")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["known"] = _is_known
    environment.filters.update(points=_points, zip=zip)
    return environment


def _is_known(value: object) -> bool:
    return value is not None and value == value  # NaN alone differs from itself


def _points(value: float | None, signed: bool = False) -> str:
    """A share as points out of 100."""
    if value is None or not _is_known(value):
        return "\N{EN DASH}"
    return f"{value * 100:{'+' if signed else ''}z.1f}".replace("-", "\N{MINUS SIGN}")
