import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
GUIDES = [
    "install.md",
    "unity.md",
    "changes.md",
    "stock.md",
    "teams.md",
    "shaping.md",
    "choosing.md",
    "runs.md",
    "shipping.md",
    "troubleshooting.md",
]
REFERENCE = ["reference.md", "maps.md", "tools.md", "transfer.md", "architecture.md", "benchmarks.md", "glossary.md"]
# In the order in which their commands run: the tools read the runs v1 and v2, which the README trains.
PAGES = [ROOT / "README.md", *(ROOT / "docs" / name for name in GUIDES + REFERENCE), ROOT / "unity_envs" / "README.md"]
_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```\n", re.MULTILINE | re.DOTALL)


def text_of(page):
    return (page if isinstance(page, Path) else ROOT / "docs" / page).read_text(encoding="utf-8")


def section(page, heading):
    return text_of(page).split(f"\n## {heading}\n")[1].partition("\n## ")[0]


def blocks(page, language):
    return [code for kind, code in _FENCED.findall(text_of(page)) if kind == language]


def commands(page):
    """Each indented line outside a fence; and in the README, each fenced one."""
    text = "".join(blocks(page, "")) if page == PAGES[0] else _FENCED.sub("", text_of(page))
    lines = re.findall(r"^(?: {4,}|(?=python ))(\S.*)", re.sub(r" \\\n +", " ", text), re.MULTILINE)
    return [re.sub(r" +#.*", "", line) for line in lines]
