"""The decorators that compile kernels with numba: serial, without the GIL, in float64."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from sweepengine.kernels.cache import compile_with_cache

# numba's casts, typed as the plain integers that they are in a kernel. An unsigned index spares the
# test for a negative one.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)

_OPTIONS = {"nogil": True, "error_model": "numpy"}


def jit_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function wherever a kernel or another step calls it."""
    return _step(function)


def jit_inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `jit_helper`, for a few lines in a hot loop, where call overhead would dominate."""
    return _step(function, inline=True)


def jit_vectorized[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `jit_inlined`, for a loop over finite numbers that may be added up in any order."""
    return _step(function, inline=True, fastmath={"reassoc", "nnan", "nsz"})


def jit_expanded[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `jit_helper`, for one that is called in one place and mostly calls other steps.

    It is pasted into its caller, since numba optimises a step again with each level above it.
    """
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def _step[Function: Callable[..., Any]](
    function: Function, inline: bool = False, fastmath: set[str] | bool = False
) -> Function:
    # Both options are always given, or numba would take them over from the caller.
    register_jitable(forceinline=inline, fastmath=fastmath, **_OPTIONS)(function)
    return function


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk. Other kernels may call it too.

    Call each kernel with one signature only, since each further one is compiled separately.
    """
    if numba.config.DISABLE_JIT:
        return function
    call = compile_with_cache(function, _OPTIONS)
    as_step = _OPTIONS | {"forceinline": False, "fastmath": False}
    overload(call, jit_options=as_step, strict=False)(lambda *arguments, **keywords: function)
    return cast(Function, call)
