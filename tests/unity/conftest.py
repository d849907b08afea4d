"""Compiles the package as Unity would, an assembly for each definition, but against stand-ins for what it calls."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from tests.docs.pages import blocks
from tests.unity.metas import PACKAGE

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def scenarios_exe(tmp_path_factory):
    if not (shutil.which("mono") and shutil.which("csc")):
        pytest.skip("needs mono, with csc")
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "assemblies"  # one for all the workers
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "Scenarios.exe").exists():
            compile_all(folder)
    return folder / "Scenarios.exe"


def compile_all(folder):
    def build(name, sources, references):
        flags = ["-nologo", "-langversion:9", "-warnaserror", f"-out:{folder / name}"]
        flags += [f"-r:{folder / each}.dll" for each in references] + ["-target:library"] * name.endswith(".dll")
        done = subprocess.run([shutil.which("csc"), *flags, *map(str, sources)], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    built = ["UnityEngine", "UnityEditor", "Unity.ML-Agents"]
    for name in built:
        build(f"{name}.dll", [HERE / "stand_ins" / f"{name}.cs"], built[:1] * (name != built[0]))
    definitions = {path.parent: json.loads(path.read_text()) for path in PACKAGE.rglob("*.asmdef")}
    while definitions:
        place = next(place for place, each in definitions.items() if set(each["references"]) <= set(built))
        assembly = definitions.pop(place)
        engine = [] if assembly.get("noEngineReferences") else ["UnityEngine"]
        editor = ["UnityEditor"] if assembly.get("includePlatforms") == ["Editor"] else []
        build(f"{assembly['name']}.dll", place.glob("*.cs"), assembly["references"] + engine + editor)
        built.append(assembly["name"])
    examples = {folder / f"Example{number}.cs": code for number, code in enumerate(blocks("unity.md", "csharp"))}
    for file, code in examples.items():
        file.write_text(code)
    build("Scenarios.exe", [HERE / "Scenarios.cs", *examples], built)


@pytest.fixture
def scenario(scenarios_exe, tmp_path):
    def run(name, given=None):
        command = ["mono", str(scenarios_exe), name]
        done = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run
