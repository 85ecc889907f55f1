"""Names for the array types that pass between stages."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[np.uint8]
"""RGB, shaped (height, width, 3), or (images, height, width, 3) for a batch."""
Size: TypeAlias = tuple[int, int]
"""Height and width in pixels."""
