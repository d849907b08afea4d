"""Every stage, by the name that a method lists and that a checkpoint keeps."""

from mlagents_transfer.transfer.stages.alignment import Alignment
from mlagents_transfer.transfer.stages.distillation import Distillation
from mlagents_transfer.transfer.stages.model_trial import ModelTrial
from mlagents_transfer.transfer.stages.reward_check import RewardCheck
from mlagents_transfer.transfer.stages.stage import Stage
from mlagents_transfer.transfer.stages.survey import Survey
from mlagents_transfer.transfer.stages.training import Training
from mlagents_transfer.transfer.stages.warm_up import WarmUp

STAGES: dict[str, type[Stage]] = {
    each.name: each for each in (Survey, RewardCheck, Distillation, Alignment, WarmUp, Training, ModelTrial)
}
