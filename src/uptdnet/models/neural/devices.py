"""Where and how PyTorch runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from uptdnet.errors import UptdnetError


@contextmanager
def reproducible(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seeded and on one thread, so that sums do not depend on the cores at hand. The caller's state is put back."""
    threads = torch.get_num_threads()
    with torch.random.fork_rng(devices=[] if device == "cpu" else [device]):
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def check_device(device: str) -> None:
    usable = ["cpu", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    if ("cuda:0" if device == "cuda" else device) not in usable:
        raise UptdnetError(
            f"PyTorch finds no device {device!r} here, only {', '.join(usable)}. "
            "Use one of those, or install a CUDA build of PyTorch on a machine with an NVIDIA GPU."
        )
