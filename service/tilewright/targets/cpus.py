"""The CPUs that can be named. Caches are those of one core, in KiB."""

from dataclasses import replace

from tilewright.targets.features import usable
from tilewright.targets.target import AARCH64, X86_64, Target

V2 = "sse4.2 popcnt"
V3 = f"{V2} avx2 fma f16c bmi bmi2 lzcnt movbe"
V4 = f"{V3} avx512cd avx512dq avx512bw avx512vl"
ICE_LAKE = f"{V4} avx512vnni avx512vbmi avx512vbmi2 avx512vpopcntdq"
SAPPHIRE_RAPIDS = f"{ICE_LAKE} avxvnni avx512bf16 avx512fp16 amx-int8 amx-bf16"
ARM_8_2 = "lse fullfp16 dotprod"


def _x86(name: str, features: str, l1: int = 32, l2: int = 512) -> Target:
    return Target(X86_64, name, usable(X86_64, features.split()), l1 << 10, l2 << 10)


def _xeon(name: str, features: str, l1: int = 32, l2: int = 1024) -> Target:
    return replace(_x86(name, features, l1, l2), waits_for_memory=True)


def _arm(name: str, features: str, l1: int = 64, l2: int = 1024) -> Target:
    return Target(AARCH64, name, usable(AARCH64, features.split()), l1 << 10, l2 << 10)


CPUS = (
    _x86("x86-64", ""),
    _x86("x86-64-v2", V2),
    _x86("x86-64-v3", V3),
    _x86("x86-64-v4", V4),
    _x86("sandybridge", f"{V2} avx", l2=256),
    _x86("haswell", V3, l2=256),
    _x86("broadwell", V3, l2=256),
    _x86("skylake", V3, l2=256),
    _x86("alderlake", f"{V3} avxvnni", 48, 1280),
    _x86("raptorlake", f"{V3} avxvnni", 48, 2048),
    _xeon("skylake-avx512", V4),
    _xeon("cascadelake", f"{V4} avx512vnni"),
    _xeon("cooperlake", f"{V4} avx512vnni avx512bf16"),
    _x86("icelake-client", ICE_LAKE, 48),
    _xeon("icelake-server", ICE_LAKE, 48, 1280),
    _x86("tigerlake", ICE_LAKE, 48, 1280),
    _xeon("sapphirerapids", SAPPHIRE_RAPIDS, 48, 2048),
    _xeon("emeraldrapids", SAPPHIRE_RAPIDS, 48, 2048),
    _xeon("graniterapids", SAPPHIRE_RAPIDS, 48, 2048),
    _x86("znver2", V3),
    _x86("znver3", V3),
    replace(_x86("znver4", f"{ICE_LAKE} avx512bf16", l2=1024), is_double_pumped=True),
    _x86("znver5", f"{ICE_LAKE} avx512bf16 avxvnni", 48, 1024),
    _arm("cortex-a72", "", 32, 512),
    _arm("cortex-a76", ARM_8_2, l2=512),
    _arm("neoverse-n1", ARM_8_2),
    _arm("neoverse-n2", f"{ARM_8_2} i8mm"),
    _arm("neoverse-v1", f"{ARM_8_2} i8mm"),
    _arm("neoverse-v2", f"{ARM_8_2} i8mm"),
    # Four cores share an L2.
    _arm("apple-m1", ARM_8_2, 128, 3072),
    _arm("apple-m2", f"{ARM_8_2} i8mm", 128, 4096),
)
NAMED = {target.cpu: target for target in CPUS}
