lazy import numba
lazy import numpy

__version__ = "0.3.0"


def library_versions() -> dict[str, str]:
    """The versions that a store records, as they can affect the last digit of a result."""
    return {"sweepengine": __version__, "numpy": numpy.__version__, "numba": numba.__version__}
