"""mlagents-transfer inspect"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlagents_transfer.cli.command import NO_PICTURE, add_results_dir, can_draw, writing
from mlagents_transfer.cli.inspect.history import Version
from mlagents_transfer.cli.inspect.inspection import Behavior, Best, UnityVerdict, inspect
from mlagents_transfer.cli.inspect.latents import latent_map
from mlagents_transfer.cli.report import Report
from mlagents_transfer.errors import Refusal
from mlagents_transfer.figures import figure, titled_lines
from mlagents_transfer.paths import tidied
from mlagents_transfer.scoring.score import CONFIDENCE
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.demo_file import Recording
from mlagents_transfer.storage.onnx.metadata import Metadata
from mlagents_transfer.storage.onnx.source import NoModel

PICTURE = "latent.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run_or_file", help="a folder of runs, a run's id or folder, a .parts folder, a model or a .demo file"
    )
    parser.add_argument("--latent", action="store_true", help="draws the saved latents, coloured by their value")
    parser.add_argument("--out", type=tidied, help="that picture (default: results/latent.png)")
    add_results_dir(parser)


def run(options: argparse.Namespace) -> Report:
    if options.out and not options.latent:
        raise Refusal("--out names the picture of --latent. Add --latent, or remove --out.")
    try:
        found = inspect(options.run_or_file, results_dir=options.results_dir)
    except NoModel as fault:
        unity = UnityVerdict.on(fault.path, [fault.why])
        broken = {"path": str(fault.path), "unity": asdict(unity)}
        return Report({"behaviors": [broken], "recordings": []}, "\n".join(_unity_lines(unity)), 1)
    data, paragraphs = asdict(found), [*map(_in_words, found.behaviors), *map(_recording_in_words, found.recordings)]
    paragraphs += ("\n".join([first.behavior, *_tree_lines(first, "  ")]) for first in found.versions)
    if options.latent:
        data["picture"] = str(_draw_latents(found.behaviors, options.out or options.results_dir / PICTURE))
        paragraphs.append(f"The picture: {data['picture']}")
    return Report(data, "\n\n".join(paragraphs), 0 if all(each.unity.loads for each in found.behaviors) else 1)


def _draw_latents(behaviors: Sequence[Behavior], out: Path) -> Path:
    maps = [latent_map(Checkpoint(Path(each.path))) for each in behaviors if each.parts]
    if not maps:
        raise Refusal("A stock run or a lone model has no saved latents. Give --latent a run of one of our trainers.")
    if not can_draw():
        raise Refusal(NO_PICTURE)
    from mlagents_transfer.cli.inspect.latent_picture import picture

    out = out / PICTURE if out.is_dir() else out if out.suffix.lower() == ".png" else out.with_name(f"{out.name}.png")
    with writing(out):
        atomic.write_file(out, picture(maps))
    return out


def _in_words(found: Behavior) -> str:
    training = [
        found.trainer_type,
        found.step is not None and f"step {found.step:,}",
        found.score is not None and f"its last episodes scored {figure(found.score)}",
        found.score is None
        and found.score_so_far is not None
        and f"its running episodes had scored {figure(found.score_so_far)} so far",
        found.elo is not None and f"ELO {found.elo:.0f}",
    ]
    names = {name: f", '{lesson}'" for name, lesson in found.lesson_names.items()}
    teachers = [f"{each}: for the teacher alone, and not in the export" for each in found.teacher_sensors]
    parts = [
        f"{name}: {each.weights:,} weights{', from the old model' * each.loaded}" for name, each in found.parts.items()
    ]
    sections = {
        "from": [found.path],
        **_metadata_sections(found.metadata),
        "training": [_listed(training) or "not known: a model by itself keeps no record of it"],
        "best": [_best_line(found.best)] if found.best else [],
        "lesson": [f"{name}: {number}{names.get(name, '')}" for name, number in found.lessons.items()],
        "source": [_source_line(found.source)] if parts or found.source else [],
        "sensors": [*map(str, found.sensors), *teachers],
        "actions": [str(found.actions)],
        "memory": [str(found.memory_size)] if found.memory_size else [],
        "parts": parts or ["none of their own: in a transfer, the model teaches"],
        "Unity": _unity_lines(found.unity),
    }
    return _paragraph(found.behavior, sections)


def _metadata_sections(about: Metadata | None) -> dict[str, list[str]]:
    if about is None:
        return {}
    earlier = [
        f"from {each['run']}" + f", at step {each['step'] or 0:,}" * bool(each["step"]) for each in about.sources
    ]
    return {
        "run": [about.run, *earlier],
        "score": [_claim(about.score) if about.score else "not measured"],
        "game": [f"{name}: {_parameter(each)}" for name, each in about.parameters.items()],
    }


def _parameter(sampler: dict[str, Any]) -> str:
    values = {key: each for key, each in sampler["sampler_parameters"].items() if key != "seed"}
    return str(values["value"]) if "value" in values else f"{sampler['sampler_type']} {values}"


def _claim(score: dict[str, Any]) -> str:
    span = "" if score["per"] == "episode" else f" for {score['per']}"
    return (
        f"{figure(score['value'])}{span} ({CONFIDENCE:.0%} interval: {figure(score['low'])} to {figure(score['high'])})"
    )


def _tree_lines(version: Version, indent: str) -> Iterator[str]:
    """A later version is indented under the one that it started from."""
    training = (
        version.training_score is not None and f"score not measured ({figure(version.training_score)} in training)"
    )
    score = f"score {_claim(version.score)}" if version.score else training or "score not known"
    steps = version.steps is not None and f"{version.steps:,} steps"
    yield f"{indent}- {version.run}: {version.fault or _listed([steps, score])}"
    ship = [version.model] if version.model else []
    details = {"ship": ship, "agent": version.agent_changes, "config": version.config_changes}
    yield from (indent + line for line in titled_lines(details, 8))
    for later in version.later:
        yield from _tree_lines(later, f"{indent}    ")


def _recording_in_words(found: Recording) -> str:
    play = f"steps: {found.steps:,}; episodes: {found.episodes:,}; mean score: {figure(found.mean_reward)}"
    sections = {"from": [found.path], "recorded": [play], "sensors": list(map(str, found.sensors))}
    return _paragraph(found.behavior, {**sections, "actions": [str(found.actions)]})


def _paragraph(heading: str, sections: dict[str, list[str]]) -> str:
    return "\n".join([heading, *titled_lines(sections, 10)])


def _best_line(best: Best) -> str:
    scores = [
        best.measured and f"which scored {_claim(best.measured)}",
        not best.measured and best.score is not None and f"where training scored {figure(best.score)}",
        best.elo is not None and f"ELO {best.elo:.0f}",
    ]
    return _listed([best.model, f"from step {best.step:,}", *scores])


def _source_line(source: dict[str, Any] | None) -> str:
    if not source:
        return "none: it started afresh"
    details = [
        source.get("path"),
        source.get("score") is not None and f"which scored {figure(source['score'])} in its own run",
        source.get("method") and f"by {source['method']}",
        "dropped_at" in source and f"dropped at step {source['dropped_at']:,}, since it did not help",
    ]
    return _listed(details)


def _listed(phrases: list[Any]) -> str:
    return ", ".join(each for each in phrases if each)


def _unity_lines(unity: UnityVerdict) -> list[str]:
    if unity.loads:
        return [f"{unity.model} has the form that Unity loads"]
    return [f"Unity will not load {unity.model}:", *(f"- {problem}" for problem in unity.problems)]
