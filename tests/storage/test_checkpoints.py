import hashlib
import json
import os
import pickle

import pytest
import torch
from mlagents.trainers.settings import deep_update_dict

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.locate import locate_source
from mlagents_transfer.storage.manifest import Manifest
from tests.builders import CAMERA, ENTITIES, EVERY_SWITCH, MEMORY, VECTOR, changed, graph_for, scramble, snapshot
from tests.host import TRAINERS, files_of


def save(folder, step, graph=None, keep=5):
    graph = graph or graph_for()
    manifest = Manifest("one run", folder.path.name, "ppo_transfer", step, graph.blueprint, {}, 1.5, None, {})
    folder.save(manifest, snapshot(graph), f"model {step}".encode(), keep)


@pytest.fixture
def folder(tmp_path):
    folder = BehaviorFolder(tmp_path / "mes résultats" / "v1" / "Ball [v1.2]-3")
    save(folder, 9)
    return folder


@pytest.mark.parametrize("trainer", TRAINERS)
def test_the_manifest_alone_rebuilds_the_networks(folder, trainer):
    graph = scramble(graph_for(trainer, (ENTITIES, CAMERA, VECTOR), network=MEMORY, **EVERY_SWITCH))
    save(folder, 10, graph)
    checkpoint = folder.newest()
    assert {path.name for path in checkpoint.path.iterdir()} == {
        "manifest.json",
        *(f"{p}.safetensors" for p in graph.parts),
    }
    assert checkpoint.manifest.blueprint == graph.blueprint and not changed(snapshot(graph), checkpoint.graph())


@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_a_checkpoint_appears_whole_or_not_at_all(folder, monkeypatch, failing):
    real, failures = getattr(os, failing), 0
    while True:
        calls = iter(range(100))

        def fail_once(*arguments, calls=calls, at=failures):
            if next(calls) == at:
                raise OSError("No space left on device")
            return real(*arguments)

        monkeypatch.setattr(os, failing, fail_once)
        try:
            save(folder, 10 + failures, keep=1)
            break
        except OSError:
            failures += 1
        newest = folder.newest()
        newest.graph()
        assert newest.path.with_suffix(".onnx").read_text() == f"model {newest.manifest.step}"
        assert folder.export.read_text().startswith("model ")
    assert failures >= 3 and list(folder.checkpoints()) == [10 + failures]


def test_what_a_killed_save_left_is_ignored_and_then_swept(folder):
    leftover = folder.path / f".{folder.path.name}-50.parts.new.unfinished"
    leftover.mkdir()
    (its_export := folder.path / f"{folder.path.name}-50.onnx").touch()
    assert list(folder.checkpoints()) == [9]
    save(folder, 10)
    assert not leftover.exists() and not its_export.exists()


@pytest.mark.parametrize("name", ["policy.safetensors", "manifest.json"])
@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[:-2])])
def test_a_damaged_file_is_named(folder, name, damage):
    damage(folder.newest().path / name)
    with pytest.raises(Refusal, match=f"{name} is damaged"):
        folder.newest().graph()


def test_a_later_format_asks_for_an_upgrade(folder):
    file = folder.newest().path / "manifest.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "format_version": 7}), encoding="utf-8-sig")
    with pytest.raises(Refusal, match="Upgrade"):
        folder.newest()


@pytest.mark.parametrize(
    "named",
    [
        "v1",
        "{run}",
        "{run}/",
        "{run}/{name}",
        "{run}/{name}.onnx",
        "{run}/{name}/checkpoint.pt",
        "~\\mes résultats\\v1\\",
    ],
)
def test_a_source_as_people_name_it(folder, tmp_path, monkeypatch, named):
    save(folder, 10)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    named = named.format(run=folder.path.parent, name=folder.path.name)
    assert locate_source(named, folder.path.name, folder.path.parents[1]).manifest.step == 10


@pytest.mark.parametrize("suffix", [".parts", ".onnx"])
def test_an_earlier_checkpoint_of_another_behaviour_can_be_named(folder, tmp_path, suffix):
    save(folder, 10)
    assert locate_source(str(folder.checkpoints()[9].with_suffix(suffix)), "Renamed", tmp_path).manifest.step == 9


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ("V1x", "does not exist. Did you mean 'v1'"),
        ("v1", r"no behaviour 'Other', only: Ball \["),
        ("stock", "Other.onnx is no ML-Agents model"),  # so it is the file that is read, and not our older checkpoint
        ("stock/Other.onnx", "Other.onnx is no ML-Agents model"),
        ("lone.onnx", "it is empty"),
        ("lone.nn", "Barracuda's format"),
        ("empty", "holds no checkpoint"),
    ],
)
def test_what_is_no_source(folder, named, message):
    results = folder.path.parents[1]
    save(BehaviorFolder(results / "stock" / "Other"), 5)  # and then a stock trainer took the run id, with --force
    torch.save({}, results / "stock" / "Other" / "checkpoint.pt")
    (results / "empty").mkdir()
    (results / "lone.onnx").touch()
    (results / "lone.nn").touch()
    before = files_of(results)
    with pytest.raises(Refusal, match=message):
        locate_source(named, "Other", results)
    assert files_of(results) == before


def edit(folder, **changes):
    file = folder.newest().path / "manifest.json"
    manifest = json.loads(file.read_text())
    deep_update_dict(manifest, changes)
    file.write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", ["value.safetensors", "manifest.json"])
def test_the_checkpoint_before_a_damaged_one_is_used(folder, name, caplog):
    save(folder, 10)
    (folder.newest().path / name).write_bytes(b"")
    assert (
        folder.newest().manifest.step
        == locate_source("v1", folder.path.name, folder.path.parents[1]).manifest.step
        == 9
    )
    assert caplog.text.count(f"{name} is damaged") == 1


def test_a_later_format_is_never_passed_over(folder):
    save(folder, 10)
    edit(folder, format_version=7)
    with pytest.raises(Refusal, match="Upgrade"):
        folder.newest()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sizes": {"hidden_units": 10**6}}, "sizes that its files cannot hold"),
        ({"sizes": {"encoder_layers": 10**9, "hidden_units": 1}}, "sizes"),
        ({"sizes": {"memory_size": 10**5}}, "sizes"),
        ({"sizes": {"feature_size": -1}}, "sizes"),
        ({"sizes": {"hidden_units": "16"}}, "sizes"),
        ({"sensors": [{"name": "A", "shape": [3, 10**5, 10**5]}]}, "sizes"),
        ({"actions": {"branches": [10**9]}}, "sizes"),
        ({"option_generations": [10**9]}, "sizes"),
        ({"sizes": {"hidden_units": 17}}, "does not describe the weights"),
        ({"sizes": {"value_form": "other"}}, "does not describe the weights"),
        ({"sizes": {"policy_form": "other"}}, "does not describe the weights"),
        ({"files": {"../../secret.safetensors": "0"}}, "no part in its own folder"),
        ({"files": {"C:\\secret.safetensors": "0"}}, "no part in its own folder"),
        ({"step": "9"}, "damaged"),
    ],
)
def test_an_absurd_manifest_is_refused(folder, changes, message):
    edit(folder, **changes)
    with pytest.raises(Refusal, match=message):
        folder.newest().graph()


def test_a_teachers_sizes_are_checked_too(folder):
    blueprint = graph_for().blueprint.to_json()
    blueprint["sizes"]["hidden_units"] = 10**6
    edit(folder, transfer={"state": {"teacher": {"blueprint": blueprint}}})
    with pytest.raises(Refusal, match="sizes"):
        folder.newest()


def test_a_pickle_with_the_right_hash_is_not_run(folder, tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    file = folder.newest().path / "policy.safetensors"
    edit(folder, files={file.name: hashlib.sha256(content := pickle.dumps(Marker())).hexdigest()})
    file.write_bytes(content)
    with pytest.raises(Refusal, match="policy.safetensors is damaged"):
        folder.newest().graph()
    assert not (tmp_path / "ran").exists()
