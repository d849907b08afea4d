"""Each fault is planted in a folder that comes first on Python's path."""

import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from mlagents_transfer.cli import doctor
from mlagents_transfer.cli.main import main


@pytest.fixture
def plant(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    return write


def command(*words):
    root = Path(doctor.__file__).parents[2]
    return subprocess.run([sys.executable, "-m", "mlagents_transfer", *words], capture_output=True, text=True, cwd=root)


def problems():
    done = command("doctor", "--json")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    return {each["check"]: each for each in json.loads(done.stdout)["checks"] if each["state"] == "problem"}


def test_a_wrong_version_that_breaks_the_host(plant):
    plant("protobuf-4.25.1.dist-info/METADATA", "Name: protobuf\nVersion: 4.25.1\n")
    plant("grpc.py", "raise TypeError('Descriptors cannot be created directly.\\nAnd more')")
    found = problems()
    assert list(found) == ["protobuf", "ML-Agents"] and found["protobuf"]["fix"].endswith('"protobuf>=3.6,<3.21"')
    assert found["ML-Agents"]["found"] == "TypeError: Descriptors cannot be created directly."
    other = command("inspect", "v1")
    assert other.returncode == 1 and other.stderr.count("\n") == 1 and "`mlagents-transfer doctor`" in other.stderr


@pytest.mark.parametrize(
    ("code", "found", "fix"),
    [
        ("raise OSError('[WinError 126] Error loading fbgemm.dll')", "fbgemm", "Visual C++"),
        ("raise ImportError('dlopen(cygrpc.so): incompatible architecture')", "architecture", "grpcio==1.53.2"),
        ("import os; os._exit(11)", "status 11", "--force-reinstall"),
    ],
)
def test_a_library_that_fails_to_load(plant, code, found, fix):
    plant("torch.py", code)
    (problem,) = problems().values()
    assert found in problem["found"] and fix in problem["fix"]


def test_a_plugin_that_is_not_registered(plant):
    plant("mlagents_transfer-0.1.0.dist-info/METADATA", "Name: mlagents-transfer\nVersion: 0.1.0\n")
    found = problems()
    assert list(found) == ["plugin"] and "no entry point" in found["plugin"]["found"]


def test_an_export_that_fails(plant):
    plant("sitecustomize.py", "import sys\nif sys.argv == ['-c']:\n    import torch\n    torch.onnx.export = None")
    assert list(problems()) == ["export"]


@pytest.mark.parametrize(
    ("version", "state"),
    [("2.1.0", "problem"), ("2.1.1", "ok"), ("2.8.0+cu128", "ok"), ("2.9.0a0", "problem"), ("2.10.1", "problem")],
)
def test_versions_are_compared_as_numbers(monkeypatch, version, state):
    monkeypatch.setattr(doctor.metadata, "version", lambda _: version)
    assert doctor._package("torch").state == state


@pytest.mark.parametrize(
    ("printed", "check"), [(None, "ML-Agents"), (b"passed\n", "plugin"), ("passed\npassed\n", "export")]
)
def test_the_trial_that_hangs_is_named_and_not_blamed(monkeypatch, printed, check):
    def hang(command, timeout, **_):
        raise subprocess.TimeoutExpired(command, timeout, printed)

    monkeypatch.setattr(doctor.subprocess, "run", hang)
    (problem,) = (each for each in doctor._trials(is_a_version_wrong=False) if each.state == "problem")
    assert problem.check == "time" and f"{check} gave no answer" in problem.found
    assert "try again" in problem.fix and "pip" not in problem.fix


@pytest.mark.parametrize(
    "version", ["1.0.0", "1.1.0", "1.1.1", "1.2.0.dev0", "1.2.0.dev1", "1.2.0rc1", "1.2.0", "1.2.1"]
)
def test_it_accepts_the_very_hosts_that_pip_does(monkeypatch, version):
    (host,) = (each for each in map(Requirement, metadata.requires("mlagents-transfer")) if each.name == "mlagents")
    monkeypatch.setattr(doctor.metadata, "version", lambda _: version)
    assert (doctor._package("mlagents").state == "ok") == host.specifier.contains(version, prereleases=True)


def test_its_bounds_are_those_that_pip_is_given():
    required = [Requirement(each) for name in ("mlagents", "mlagents-transfer") for each in metadata.requires(name)]
    for name, (lowest, beyond, _) in doctor.PACKAGES.items():
        specifiers = [each.specifier for each in required if each.name == name]
        assert specifiers and all(lowest in each for each in specifiers)
        assert all((beyond or "999") in each for each in specifiers) == (not beyond)


def test_another_python_gets_that_advice_alone(monkeypatch, capsys):
    monkeypatch.setattr(doctor.sys, "version_info", (3, 12, 4))
    with pytest.raises(SystemExit):
        main(["doctor"])
    printed = capsys.readouterr().out
    assert "3.12.4" in printed and "python run.py setup" in printed and "torch" not in printed


def test_another_installations_command_is_a_warning(tmp_path, monkeypatch):
    (tmp_path / ("mlagents-learn.exe" if os.name == "nt" else "mlagents-learn")).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    finding = doctor._command()
    assert finding.state == "warning" and str(tmp_path) in finding.found


@pytest.mark.parametrize(
    ("stated", "state"), [("numpy<1.24.0,>=1.23.5", "problem"), ("numpy>=1.23.5", "ok"), ("numpy<2.0,>=1.23.5", "ok")]
)
def test_the_installed_host_says_which_numpy_will_do(monkeypatch, stated, state):
    monkeypatch.setattr(doctor.metadata, "requires", lambda _: [stated, "numpydoc<1", "gymnasium>=0.26.0"])
    monkeypatch.setattr(doctor.metadata, "version", lambda _: "1.26.4")
    assert doctor._package("numpy").state == state
