"""The NVIDIA GPUs that can be named."""

from tilewright.targets.target import NVPTX, Gpu, Target


def _gpu(capability: int, shared_kib: int, threads: int, multiprocessors: int) -> Target:
    gpu = Gpu(capability, shared_kib << 10, threads, multiprocessors)
    return Target(NVPTX, f"sm_{capability}", (), gpu=gpu)


GPUS = {
    target.name: target
    for target in (
        _gpu(80, 163, 2048, 108),
        _gpu(86, 99, 1536, 72),
        _gpu(89, 99, 1536, 58),
        _gpu(90, 227, 2048, 132),
    )
}
