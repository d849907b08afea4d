"""Gives a stock config our trainers by editing its text, so that its comments, anchors and layout stay."""

import re
from collections.abc import Iterator, Mapping

import yaml
from yaml import MappingNode, Node

KEY = "trainer_type"
HOSTS_DEFAULT = "ppo"
Edit = tuple[int, int, str]  # start, end, and the text that replaces that range


def with_trainers(text: str, replacements: Mapping[str, str]) -> str:
    for start, end, new in sorted(set(_edits(text, replacements)), reverse=True):
        text = text[:start] + new + text[end:]
    return text


def legible(text: str) -> str:
    """Replaces each non-UTF-8 byte with one distinct letter, so that YAML can parse the text and offsets stay valid."""
    return re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDB00), text)


def _edits(text: str, replacements: Mapping[str, str]) -> Iterator[Edit]:
    top = _entries(yaml.compose(legible(text), yaml.SafeLoader))
    defaults = top.get("default_settings")
    for block in (defaults, *_entries(top.get("behaviors")).values()):
        if not isinstance(block, MappingNode):
            continue
        if (stated := _entries(block).get(KEY)) is not None:
            if new := replacements.get(str(stated.value)):
                start = text.rindex(stated.value, 0, stated.end_mark.index)  # past any anchor or quote
                yield start, start + len(stated.value), new
        elif block is defaults or not isinstance(defaults, MappingNode):
            yield _insertion(text, block, f"{KEY}: {replacements[HOSTS_DEFAULT]}")


def _entries(node: Node | None) -> dict[str, Node]:
    """Returns a mapping's entries, including those merged in with `<<`."""
    pairs = node.value if isinstance(node, MappingNode) else []
    found = {}
    for key, value in pairs:
        if key.value == "<<":
            for merged in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                found.update(_entries(merged))
    return found | {key.value: value for key, value in pairs if key.value != "<<"}


def _insertion(text: str, block: MappingNode, entry: str) -> Edit:
    if block.flow_style:
        place = text.index("{", block.start_mark.index) + 1
        return place, place, entry + ", " * bool(block.value)
    # Insert above any comments on the first key, so that they stay with that key.
    first = block.value[0][0].start_mark
    above = re.search(r"(\r?\n)(?:[ \t]*(?:#[^\n]*)?\r?\n)* *\Z", text[: first.index])
    assert above is not None
    return above.end(1), above.end(1), " " * first.column + entry + above[1]
