"""Reads pickles of plain containers, numbers and NumPy arrays without running anything they name.

Even NumPy's own constructors can be made to treat bytes as pointers, so each name that such a
pickle needs stands for an inert substitute.
"""

import pickle
from typing import IO, Any

import numpy as np


class _Dtype:
    def __init__(self, code: str, *flags: Any) -> None:
        self.value = np.dtype(code)
        if self.value.kind not in "biuf":
            raise pickle.UnpicklingError(f"it holds an array of type {self.value}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.value = self.value.newbyteorder(state[1])


class _Array:
    """`np.asarray` gives the array."""

    def __init__(self, *placeholders: Any) -> None:
        self._value = np.zeros(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, is_fortran, content = state
        self._value = _from_bytes(content, dtype, shape, "F" if is_fortran else "C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._value, dtype)


def _from_bytes(content: bytes, dtype: _Dtype, shape: Any = (), order: Any = "C") -> np.ndarray:
    return np.frombuffer(bytes(memoryview(content)), dtype.value).reshape(shape, order=order)


def _empty_dict(*factory: Any) -> dict[Any, Any]:
    return {}


_SUBSTITUTES = {
    "collections.defaultdict": _empty_dict,
    "collections.OrderedDict": _empty_dict,
    "builtins.dict": None,  # These and ndarray are only ever arguments.
    "builtins.list": None,
    "numpy.ndarray": None,
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, content: _from_bytes(content, dtype).item(),
    "numpy.core.numeric._frombuffer": _from_bytes,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module.replace('numpy._core', 'numpy.core')}.{name}"
        if key not in _SUBSTITUTES:
            raise pickle.UnpicklingError(f"it names {key!r}, which is not plain data")
        return _SUBSTITUTES[key]


def load(stream: IO[bytes]) -> Any:
    """The content of a pickle that Python 3 wrote with protocol 3 or later."""
    return _Unpickler(stream).load()
