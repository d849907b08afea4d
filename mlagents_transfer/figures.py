"""How numbers and tables are shown to the user."""

from collections.abc import Iterator, Mapping, Sequence


def figure(value: float) -> str:
    """Gives about three digits, and never an exponent for a large number."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def titled_lines(sections: Mapping[str, Sequence[str]], width: int) -> Iterator[str]:
    """Each section's first line has its title before it, in a column of this width."""
    return (f"  {'' if n else title:<{width}}{line}" for title, body in sections.items() for n, line in enumerate(body))
