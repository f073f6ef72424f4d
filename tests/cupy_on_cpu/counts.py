"""What the emulated devices were asked to do. On a GPU, each of these has a fixed cost."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Counts:
    kernels: Counter = field(default_factory=Counter)  # launches, by the kernel's name
    to_device: int = 0
    to_host: int = 0  # each of these waits for the device
    on_device: int = 0  # copies within or between devices
    memsets: int = 0
    sorts: int = 0
    products: int = 0  # cuBLAS
    sparse_calls: int = 0  # cuSPARSE

    @property
    def launches(self):
        return self.kernels.total()

    def clear(self):
        vars(self).update(vars(Counts()))


counts = Counts()
