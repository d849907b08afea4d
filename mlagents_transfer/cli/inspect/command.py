"""mlagents-transfer inspect"""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlagents_transfer.cli.command import NO_PICTURE, add_results_dir, can_draw, figure, writing
from mlagents_transfer.cli.inspect.latents import latent_map
from mlagents_transfer.cli.report import Report
from mlagents_transfer.errors import Refusal
from mlagents_transfer.paths import tidied
from mlagents_transfer.spec import AgentSpec, Sensor
from mlagents_transfer.storage import atomic
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.storage.host_logs import initialized_from, lessons_reached, step_and_score
from mlagents_transfer.storage.locate import Source, behavior_of, export_of, locate_all
from mlagents_transfer.storage.onnx_contract import why_unity_refuses
from mlagents_transfer.storage.onnx_source import NoModel, OnnxSource
from mlagents_transfer.transfer.matching.teacher_sensors import GameSensors

Facts = dict[str, Any]
PICTURE = "latent.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_or_file", help="a run id, a run's or a behaviour's folder, a .parts folder or a model")
    parser.add_argument("--latent", action="store_true", help="draws the saved latents, coloured by their value")
    parser.add_argument("--out", type=tidied, help="that picture (default: results/latent.png)")
    add_results_dir(parser)


def run(options: argparse.Namespace) -> Report:
    if options.out and not options.latent:
        raise Refusal("--out names the picture of --latent. Add --latent, or remove --out.")
    try:
        sources = locate_all(options.run_or_file, options.results_dir)
        found = [_facts(source) for source in sources]
    except NoModel as fault:
        unity = _verdict(fault.path, [fault.why])
        return Report({"behaviors": [{"path": str(fault.path), "unity": unity}]}, "\n".join(_unity_lines(unity)), 1)
    data: Facts = {"behaviors": found}
    paragraphs = list(map(_in_words, found))
    if options.latent:
        data["picture"] = str(_draw_latents(sources, options.out or options.results_dir / PICTURE))
        paragraphs.append(f"The picture: {data['picture']}")
    return Report(data, "\n\n".join(paragraphs), 0 if all(facts["unity"]["loads"] for facts in found) else 1)


def _draw_latents(sources: Sequence[Source], out: Path) -> Path:
    maps = [latent_map(each) for each in sources if isinstance(each, Checkpoint)]
    if not maps:
        raise Refusal("A stock run or a lone model has no saved latents. Give --latent a run of one of our trainers.")
    if not can_draw():
        raise Refusal(NO_PICTURE)
    from mlagents_transfer.cli.inspect.latent_picture import picture

    out = out / PICTURE if out.is_dir() else out if out.suffix.lower() == ".png" else out.with_name(f"{out.name}.png")
    with writing(out):
        atomic.write_file(out, picture(maps))
    return out


def _facts(source: Source) -> Facts:
    own = _of_checkpoint(source) if isinstance(source, Checkpoint) else _of_model(source)
    return {"behavior": behavior_of(source), "path": str(source.path), "lessons": lessons_reached(source), **own}


def _of_checkpoint(checkpoint: Checkpoint) -> Facts:
    checkpoint.verify()
    manifest, parts = checkpoint.manifest, checkpoint.graph().parts
    spec, loaded = manifest.blueprint.spec, manifest.transfer.get("loaded", ())
    source = manifest.source and {**manifest.source, "method": manifest.transfer.get("method")}
    return {
        **{key: getattr(manifest, key) for key in ("trainer_type", "step", "score")},
        **asdict(spec),
        "teacher_sensors": [asdict(each) for each in GameSensors.of_saved(manifest).teacher_sensors],
        "memory_size": manifest.blueprint.sizes.memory_size,
        "parts": {
            name: {"weights": sum(each.numel() for each in parts[name].parameters()), "loaded": name in loaded}
            for name in manifest.blueprint.own_parts
        },
        "source": source,
        "unity": _export_verdict(export_of(checkpoint), spec),
    }


def _export_verdict(export: Path, spec: AgentSpec) -> Facts:
    if not export.is_file():
        return _verdict(export, ["the file is missing (--resume writes it again)"])
    try:
        return _verdict(export, why_unity_refuses(OnnxSource(export), spec))
    except NoModel as fault:
        return _verdict(export, [fault.why])


def _of_model(model: OnnxSource) -> Facts:
    (step, score), earlier = step_and_score(model, behavior_of(model)), initialized_from(model)
    return {
        "trainer_type": model.trainer_type,
        "step": step,
        "score": score,
        **asdict(model.spec),
        "teacher_sensors": [],
        "memory_size": model.memory_size,
        "parts": {},
        "source": earlier and {"path": earlier},
        "unity": _verdict(model.path, why_unity_refuses(model)),
    }


def _verdict(model: Path, problems: list[str]) -> Facts:
    return {"model": str(model), "loads": not problems, "problems": problems}


def _in_words(facts: Facts) -> str:
    spec, parts = AgentSpec.from_json(facts), facts["parts"]
    training = [
        facts["trainer_type"],
        facts["step"] is not None and f"step {facts['step']:,}",
        facts["score"] is not None and f"its last episodes scored {figure(facts['score'])}",
    ]
    teachers = [
        f"{Sensor.from_json(each)}: for the teacher alone, and not in the export" for each in facts["teacher_sensors"]
    ]
    sections = {
        "from": [facts["path"]],
        "training": [_listed(training) or "not known: a model by itself keeps no record of it"],
        "lesson": [f"{name}: {number}" for name, number in facts["lessons"].items()],
        "source": [_source_line(facts["source"])] if parts or facts["source"] else [],
        "sensors": [*map(str, spec.sensors), *teachers],
        "actions": [str(spec.actions)],
        "memory": [str(facts["memory_size"])] if facts["memory_size"] else [],
        "parts": [
            f"{name}: {each['weights']:,} weights{', from the old model' * each['loaded']}"
            for name, each in parts.items()
        ]
        or ["none of their own: in a transfer, the model teaches"],
        "Unity": _unity_lines(facts["unity"]),
    }
    lines = [f"  {'' if n else title:<10}{line}" for title, body in sections.items() for n, line in enumerate(body)]
    return "\n".join([facts["behavior"], *lines])


def _source_line(source: Facts | None) -> str:
    if not source:
        return "none: it started afresh"
    details = [
        source.get("path"),
        source.get("score") is not None and f"which scored {figure(source['score'])}",
        source.get("method") and f"by {source['method']}",
        "dropped_at" in source and f"dropped at step {source['dropped_at']:,}, since it did not help",
    ]
    return _listed(details)


def _listed(phrases: list[Any]) -> str:
    return ", ".join(each for each in phrases if each)


def _unity_lines(unity: Facts) -> list[str]:
    if unity["loads"]:
        return [f"{unity['model']} has the form that Unity loads"]
    return [f"Unity will not load {unity['model']}:", *(f"- {problem}" for problem in unity["problems"])]
