"""Renders a comparison as a table, a picture, and a self-contained HTML page with both."""

import base64
import html
import io
from collections.abc import Sequence

from mlagents_transfer.cli.compare.comparison import Comparison
from mlagents_transfer.cli.compare.curves import FINAL_SHARE
from mlagents_transfer.cli.statistics import CONFIDENCE, Estimate
from mlagents_transfer.figures import figure

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em; color: #222 }
img { width: 100% } table { border-collapse: collapse; width: 100% }
th, td { text-align: right; padding: .3em .7em; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left }
"""
_LEGEND = (
    f"Each figure is the interquartile mean of a group's runs, with its {CONFIDENCE:.0%} bootstrap interval in "
    "brackets. With fewer than five runs, do not trust the interval. The final score is that of the model to ship. For "
    f"a run that names none, it is over the last {FINAL_SHARE:.0%} of the steps, or more if few episodes ended in "
    "them. The head start is the lead over the first row, at the first step for which both have a score. A run that "
    'never reached the score counts with all of its steps and time, hence "over".'
)
_DASHES = ("-", "--", ":", "-.")
_COLOURS = 10


def with_interval(estimate: Estimate, sign: str = "") -> str:
    value, low, high = (None if each is None else sign * (each > 0) + figure(each) for each in estimate)
    return f"{value}" if low is None or low == high else f"{value} ({low} to {high})"


def table(comparison: Comparison) -> list[list[str]]:
    goal = figure(comparison.goal)
    rows = [["runs", "n", "steps", "final score", "head start", f"reached {goal}", f"steps to {goal}", "seconds"]]
    for each in comparison.standings:
        efforts = [
            with_interval(effort) if each.reached == each.runs else f"over {figure(effort.value)}"
            for effort in (each.steps_to_goal, each.seconds_to_goal)
        ]
        lead = "" if each.head_start is None else with_interval(each.head_start, "+")
        counts = [str(each.runs), f"{each.steps:,}"]
        rows.append([each.name, *counts, with_interval(each.final), lead, f"{each.reached} of {each.runs}", *efforts])
    return rows


def picture(comparisons: Sequence[Comparison]) -> bytes:
    from matplotlib.figure import Figure  # an optional dependency

    drawing = Figure(figsize=(11, 4 * len(comparisons)), layout="constrained")
    for comparison, panels in zip(comparisons, drawing.subplots(len(comparisons), 2, sharey="row", squeeze=False)):
        for panel, axis in zip(panels, ("steps", "seconds")):
            lines = []
            for number, band in enumerate(comparison.bands):
                along, colour = getattr(band, axis), f"C{number % _COLOURS}"
                value, low, high = zip(*([each.value if x is None else x for x in each] for each in band.scores))
                dashes, marker = _DASHES[number // _COLOURS % len(_DASHES)], "o" if len(along) < 3 else ""
                lines += panel.plot(along, value, color=colour, linestyle=dashes, marker=marker)
                panel.fill_between(along, low, high, color=colour, alpha=0.2, linewidth=0)
            panel.axhline(comparison.goal, color="dimgrey", linestyle="--", linewidth=0.8)
            panel.set(xlabel=axis, xlim=(0, None))
            panel.xaxis.set_major_formatter("{x:,.10g}")
            panel.locator_params(axis="x", nbins=5)
            panel.grid(alpha=0.3)
        panels[0].set_title(_plain(comparison.behavior), loc="left")
        panels[0].set_ylabel(_plain(comparison.tag))
        names = [f" {_plain(each.name)}" for each in comparison.standings]  # matplotlib hides labels starting with _
        panels[1].legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    drawing.savefig(file := io.BytesIO(), format="png", dpi=120)
    return file.getvalue()


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # matplotlib would read text between $ signs as a formula


def page(comparisons: Sequence[Comparison], png: bytes | None, notes: Sequence[str]) -> str:
    def element(name: str, text: str) -> str:
        return f"<{name}>{html.escape(text)}</{name}>"

    title = f"Runs of {', '.join(each.behavior for each in comparisons)}"
    body = [element("h1", title)]
    if png is not None:
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        body.append(f'<img alt="Each group\'s score against steps and seconds" src="{source}">')
    for comparison in comparisons:
        rows = ("".join(element("td" if n else "th", cell) for cell in row) for n, row in enumerate(table(comparison)))
        body += [element("h2", f"{comparison.behavior}: {comparison.tag}"), "<table>"]
        body += [*(f"<tr>{row}</tr>" for row in rows), "</table>"]
    body += [element("p", text) for text in (_LEGEND, *notes)]
    head = (
        f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n{element("title", title)}\n<style>{_STYLE}</style>'
    )
    return "\n".join([head, *body, "</html>\n"])
