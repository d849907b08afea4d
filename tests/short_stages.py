"""Cuts distillation and align short, for what holds whether or not they find the skill."""

from mlagents_transfer.scoring import budgets
from mlagents_transfer.transfer.align import dynamics, fit, search
from mlagents_transfer.transfer.distillation import student
from mlagents_transfer.transfer.stages import alignment

SHORT = {
    dynamics: {"UPDATES": 40},
    search: {"FIRST_UPDATES": 10, "POLISH_UPDATES": 10},
    student: {"VECTOR_UPDATES": 10, "PICTURE_UPDATES": 5},
    fit: {"FEWEST_STEPS": 400, "MOST_STEPS": 400, "MOST_REFINEMENTS": 1, "MOST_DOUBTFUL": 2},
    alignment: {"ROUNDS": 2, "ATTEMPTS": 1},
    budgets: dict.fromkeys(
        ["ALIGN_PROBE", "ALIGN_ROUND", "ALIGN_SURE", "FIRST_LESSONS", "STUDENT_ROUND"], budgets.Budget(0, 200)
    ),
}


def shorten_stages(monkeypatch):
    for module, constants in SHORT.items():
        for name, value in constants.items():
            monkeypatch.setattr(module, name, value)
