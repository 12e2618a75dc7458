"""The types of the arrays that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Bools = NDArray[np.bool_]
type Floats = NDArray[np.float64]
type Int32s = NDArray[np.int32]
type Int64s = NDArray[np.int64]
