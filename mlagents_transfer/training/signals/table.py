"""Every kind of reward signal. Each looks in the config for its own keys."""

from mlagents_transfer.training.signals.signal import Signal
from mlagents_transfer.training.signals.stock import StockSignal

SIGNALS: list[type[Signal]] = [StockSignal]
