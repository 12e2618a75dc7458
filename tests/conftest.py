import os

from hypothesis import HealthCheck, settings

# The tests' own processes fill the cores, so their sweeps start no others to compile kernels.
os.environ["SWEEPENGINE_COMPILE_PROCESSES"] = "1"

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
