"""What the manual states, against the code."""

import re
from enum import Enum
from textwrap import dedent

import attr
import pytest
import yaml

from mlagents_transfer import plugin
from tests.builders import EVERY_SWITCH
from tests.docs.pages import GUIDES, PAGES, REFERENCE, ROOT, blocks, section, text_of
from tests.host import TRAINERS, parse, tiny, train


def stated_defaults(trainer):
    for table in re.findall(r"(?:^\|.*\n)+", section("reference.md", "Settings"), re.MULTILINE):
        header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
        column = header.index("default" if "default" in header else f"`{trainer}`")
        for row in (each for each in rows if each[column]):
            yield from ((key, row[column].partition(":")[0]) for key in re.findall(r"`(\w+)`", row[0]))


@pytest.mark.parametrize("trainer", plugin.TRAINERS)
def test_every_key_stands_once_with_its_default(trainer):
    defaults = attr.asdict(parse({"behaviors": {"A": {"trainer_type": trainer.name}}}).behaviors["A"].hyperparameters)
    stated = list(stated_defaults(trainer.name.replace("poca", "ppo")))
    assert sorted(key for key, _ in stated) == sorted(defaults)
    for key, word in stated:
        value = defaults[key].value if isinstance(defaults[key], Enum) else defaults[key]
        if type(value) in (int, float):
            assert float(word) == value, key
        else:
            assert word == ("unset" if value is None else str(value).lower()), key


@pytest.mark.parametrize("trainer", TRAINERS)
def test_every_curve_is_explained(tmp_path, trainer):
    drawn = train(tmp_path, "v1", tiny(trainer, 1200, probe_steps=200, **EVERY_SWITCH), "hybrid_collector").curves
    source = "".join(each.read_text(encoding="utf-8") for each in (ROOT / "mlagents_transfer").rglob("*.py"))
    named = re.findall(r'"((?:Teacher|Align|Model|Losses|Policy|Progress)/[A-Z][^"{]*)"', source)
    curves = {*drawn, *named} - {"Is Training", "Step"}  # ML-Agents' own, and no curves
    explained = section("reference.md", "Curves")
    assert len(curves) > 20 and [each for each in curves if f"`{each}`" not in explained] == []


def test_the_readme_lists_every_page():
    assert re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", section(PAGES[0], "Manual"), re.MULTILINE) == GUIDES + REFERENCE
    assert sorted(page.name for page in (ROOT / "docs").glob("*.md")) == sorted(GUIDES + REFERENCE)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", text_of(page)):
            target = page.parent / file if file else page
            assert target.is_file(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, (page.name, file, anchor)


def test_every_example_of_a_config_is_taken():
    examples = [yaml.safe_load(dedent(code)) for page in PAGES if page.stem != "tools" for code in blocks(page, "yaml")]
    assert len(examples) >= 5
    for example in examples:
        is_whole = {"behaviors", "default_settings"} & example.keys()
        parse(example if is_whole else tiny("ppo_transfer", **example))
