"""Every stage, by the name that a method lists and that a checkpoint keeps."""

from mlagents_transfer.transfer.stages.alignment import Alignment
from mlagents_transfer.transfer.stages.distillation import Distillation
from mlagents_transfer.transfer.stages.selection import Selection
from mlagents_transfer.transfer.stages.stage import Stage
from mlagents_transfer.transfer.stages.survey import Survey
from mlagents_transfer.transfer.stages.training import Training

STAGES: dict[str, type[Stage]] = {each.name: each for each in (Selection, Survey, Distillation, Alignment, Training)}
