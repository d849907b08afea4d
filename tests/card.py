"""Stands in for a graphics card. All runs on the CPU, but each tensor has a side, and mixing the two is an error."""

import contextlib
import importlib

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from mlagents_transfer.training.checks import memory_check, preflight
from tests.host import on_device

hosts_torch = importlib.import_module("mlagents.torch_utils.torch")
CARD, CPU = torch.device("cuda"), torch.device("cpu")


class WrongDevice(Exception):
    pass


def on_cpu(tensor):
    """A tensor with no mark is on the card, which is the default device, and where autograd leaves its gradients."""
    return vars(tensor).get("on_cpu", False)


def marked(result):
    for tensor in _tensors([result]):
        tensor.on_cpu = True
    return result


def _tensors(values):
    for each in values:
        if isinstance(each, Tensor):
            yield each
        elif isinstance(each, (list, tuple)):
            yield from _tensors(each)


class Card(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name, keywords = function.__name__, dict(keywords or {})
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cpu"):
            is_cpu = on_cpu(arguments[0])
            return is_cpu if function.__self__.__name__ == "is_cpu" else CPU if is_cpu else CARD
        if name in ("numpy", "__array__") and not on_cpu(arguments[0]):
            if not keywords.get("force"):
                raise WrongDevice("numpy cannot read a tensor on the card")
            return function(*arguments, **keywords).copy()

        given = list(_tensors([*arguments, *keywords.values()]))
        wanted = CPU if name == "cpu" else keywords.get("device")
        if name == "to":
            wanted = next((each for each in arguments if isinstance(each, (str, torch.device))), wanted)
            arguments = [CPU if each is wanted else each for each in arguments]
        if "device" in keywords:
            keywords["device"] = CPU
        is_cpu = self._side(name, given) if wanted is None else torch.device(wanted).type == "cpu"
        if keywords.get("generator") is not None and not is_cpu:
            raise WrongDevice(f"{name} has the CPU's generator")
        result = function(*arguments, **keywords)
        if given and result is given[0]:
            if wanted is None or is_cpu == on_cpu(result):
                return result
            result = result.clone()
        return marked(result) if is_cpu else result

    @staticmethod
    def _side(name, given):
        """Whether the result is on the CPU."""
        if not given or name in ("tensor", "as_tensor"):
            return False
        sides = {on_cpu(each) for each in given if each.dim()} or {all(map(on_cpu, given))}
        takes_the_cpus = name == "copy_" or (name in ("__getitem__", "__setitem__") and not on_cpu(given[0]))
        if len(sides) > 1 and not takes_the_cpus:
            raise WrongDevice(f"{name} has tensors on the CPU and on the card")
        return on_cpu(given[0]) if takes_the_cpus else sides.pop()


@contextlib.contextmanager
def a_card():
    """The real one, where there is one."""
    if torch.cuda.is_available():
        with on_device("cuda"):
            yield
        return
    from_numpy = torch.from_numpy
    with pytest.MonkeyPatch.context() as patch, Card():
        patch.setattr(torch, "from_numpy", lambda array: marked(from_numpy(array)))
        patch.setattr(hosts_torch, "_device", CARD)
        patch.setattr(preflight, "settle_device", lambda: None)
        patch.setattr(memory_check, "card_limit", lambda: None)
        yield
