from pathlib import Path

from setuptools import find_packages, setup

PLOTS = ["matplotlib>=3.6"]
CHECKS = ["pytest", "pytest-xdist>=3.8", "hypothesis", "ruff", "mypy", "types-PyYAML", "types-psutil"]
GYM = ["gymnasium[box2d,classic-control,mujoco]>=1.2.3"]  # earlier ones must compile Box2D
DOOM = ["vizdoom==1.3.2"]  # later ones have no wheel for Python 3.10
TUNE = ["optuna>=4.0"]
DASK = ["distributed>=2024.1"]

setup(
    name="mlagents-transfer",
    version="0.1.0",
    description="ML-Agents trainers with which an agent keeps its skill when its sensors or actions change",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    packages=find_packages(include=["mlagents_transfer*"]) + ["mlagents_transfer.config"],
    # `init` and the demo need the shipped configs, so they travel with an installed package.
    package_dir={"mlagents_transfer.config": "config"},
    package_data={"mlagents_transfer": ["py.typed"], "mlagents_transfer.config": ["*.yaml"]},
    python_requires=">=3.10.1,<=3.10.12",  # the host's own range
    install_requires=[
        "mlagents>=1.1.0,<=1.2.0.dev0",  # 1.2.0.dev0 is the host's development branch
        "torch>=2.1.1,<2.9",  # 2.9's default ONNX exporter breaks the host
        "setuptools<81",  # the host imports pkg_resources
        "safetensors>=0.4.5",
        "onnxruntime>=1.16,<1.24",
        "psutil>=6.0",
        "filelock>=3.4",
    ],
    extras_require={
        "plots": PLOTS,
        "gym": GYM,
        "doom": DOOM,
        "dask": DASK,
        "tune": TUNE,
        "benchmarks": [*PLOTS, *GYM, *DOOM, "stable-baselines3>=2.3"],
        "dev": [*PLOTS, *GYM, *DOOM, *DASK, *TUNE, *CHECKS],
    },
    entry_points={
        "mlagents.trainer_type": ["transfer=mlagents_transfer.plugin:trainer_types"],
        "mlagents.stats_writer": ["transfer=mlagents_transfer.plugin:stats_writers"],
        "console_scripts": [
            "mlagents-transfer=mlagents_transfer.cli.main:main",
            "mlagents-transfer-player=mlagents_transfer.player.main:main",
        ],
    },
)
