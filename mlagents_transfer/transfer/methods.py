"""The methods, by the name that transfer_method takes. `auto` tries them in this order."""

from mlagents_transfer.transfer.align.aligning import Aligning
from mlagents_transfer.transfer.method import Method
from mlagents_transfer.transfer.model import ModelRegularisation
from mlagents_transfer.transfer.surgery import Surgery
from mlagents_transfer.transfer.teaching import Teaching

METHODS: dict[str, type[Method]] = {
    "surgery": Surgery,
    "teacher": Teaching,
    "align": Aligning,
    "model": ModelRegularisation,
}
