"""Select the CPU baseline of the image's kernel cache. Python imports this as it starts.

The baseline is x86-64-v3 (AVX2 and FMA), or any 64-bit Arm CPU. On a CPU below it, nothing is set,
and numba compiles for that CPU at first use.
"""

import os
from pathlib import Path

_X86_64_V3_FLAGS = {
    *("cx16", "lahf_lm", "popcnt", "pni", "sse4_1", "sse4_2", "ssse3"),
    *("abm", "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe", "xsave"),
}


def select_baseline(machine: str, cpuinfo: str) -> str | None:
    if machine == "aarch64":
        return "generic"
    return "x86-64-v3" if _X86_64_V3_FLAGS.issubset(cpuinfo.split()) else None


if "NUMBA_CPU_NAME" not in os.environ and (
    baseline := select_baseline(os.uname().machine, Path("/proc/cpuinfo").read_text())
):
    os.environ |= {"NUMBA_CPU_NAME": baseline, "NUMBA_CPU_FEATURES": ""}
