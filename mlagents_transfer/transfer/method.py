"""What a transfer method is: the parts that it loads, and the stages that it goes through."""

from typing import ClassVar


class Method:
    """As it stands, this is a fresh start."""

    summary: ClassVar[str] = "a fresh start"  # for the plan, in a game developer's words
    stages: ClassVar[tuple[str, ...]] = ("training",)  # by their names in stages/table.py
    automatic: ClassVar[bool] = False  # whether `auto` may pick it
    needs: ClassVar[tuple[str, ...]] = ()  # the parts without which it is pointless
    loads: ClassVar[tuple[str, ...]] = ()  # groups of parts, where load_* is unset
    freezes: ClassVar[tuple[str, ...]] = ()  # groups of parts, where train_* is unset
    attaches_model: ClassVar[bool] = False  # whether the forward and reward losses train the encoder
    teaches: ClassVar[bool] = False  # whether the source plays, so that its sensors are needed and its parts are not
    fits: ClassVar[bool] = False  # whether it finds the source's latent without the source's sensors
