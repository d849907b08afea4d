"""How a number is shown to the user."""


def figure(value: float) -> str:
    """Gives about three digits, and never an exponent for a large number."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
