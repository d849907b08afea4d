# The environment that run.py builds with micromamba, mamba or conda. The rest comes from setup.py, through pip.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10.12
  - pytorch-cpu=2.8
  - numpy=1.23.5
  - setuptools<81
  - pip
