"""The flags that say where and how to compute."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

import drstable_xp as dx


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


@dataclass(frozen=True)
class Running:
    """None of these changes a result."""

    device: Annotated[Device, Option(help="Where to compute.")] = Device.cpu
    memory_limit: Annotated[
        str | None,
        Option(metavar="SIZE", help="Working memory, such as 512MiB. Default: from what is free."),
    ] = None
    threads: Annotated[int | None, Option(help="CPU threads. Default: one per core.")] = None
    accelerator: Annotated[
        str, Option(metavar="NAME", help="auto, off, or the name of an accelerator.")
    ] = "auto"

    def __post_init__(self) -> None:
        """Refuse bad settings and a missing GPU before any file is read."""
        import numpy as np

        self.execution()
        self.place(np.zeros(1))

    def execution(self) -> "dx.Execution":
        return dx.Execution(
            memory_limit=self.memory_limit, threads=self.threads, accelerator=self.accelerator
        )

    def place(self, values: Any) -> Any:
        """`values` on the chosen device."""
        from drstable_xp.backend import on_device

        return on_device(values, self.device.value)
