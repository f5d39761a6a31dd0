"""Make a kernel's read or write outside any numpy array a segmentation fault.

Kernels check no bounds, so a stray read would otherwise go unseen. The allocator does not outlive
Python's shutdown: end the process with os._exit.
"""

import ctypes
import mmap
import random
from ctypes import CFUNCTYPE, c_char_p, c_size_t, c_void_p, py_object
from importlib import import_module

import numba
import numpy as np

_PAGE = mmap.PAGESIZE
_MOAT = (
    16 << 20
)  # bytes that cannot be touched, on each side; the first page holds the array's size
_SET_HANDLER = 304  # PyDataMem_SetHandler's place in numpy's C API
_libc = ctypes.CDLL(None)
_libc.mmap.restype = c_void_p
_munmap = CFUNCTYPE(ctypes.c_int, c_size_t, c_size_t)(("munmap", _libc))
_read_size = CFUNCTYPE(ctypes.c_long, c_size_t)(("atol", _libc))


@CFUNCTYPE(c_void_p, c_void_p, c_size_t)
def _allocate(_, size):
    size = max(size, 1)
    inner = -(-size // _PAGE) * _PAGE
    private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    start = _libc.mmap(None, c_size_t(inner + 2 * _MOAT), 0, private, -1, c_size_t(0))
    for offset, length in [(0, _PAGE), (_MOAT, inner)]:
        _libc.mprotect(c_void_p(start + offset), c_size_t(length), mmap.PROT_READ | mmap.PROT_WRITE)
    ctypes.memmove(start, b"%20d" % size, 20)
    # An array can touch only one of its moats, so chance picks which.
    return start + _MOAT + random.choice([0, (inner - size) // 16 * 16])


@CFUNCTYPE(c_void_p, c_void_p, c_size_t, c_size_t)
def _allocate_zeros(_, count, size):
    return _allocate(None, count * size)


# Compiled, because numpy frees arrays while an exception is pending, which Python would lose.
@numba.cfunc("void(intp, intp, intp)")
def _free(_, address, size):
    if address:
        start = address // _PAGE * _PAGE - _MOAT
        _munmap(start, -(-_read_size(start) // _PAGE) * _PAGE + 2 * _MOAT)


@CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_size_t)
def _reallocate(_, address, size):
    moved = _allocate(None, size)
    if address:
        ctypes.memmove(moved, address, min(size, _read_size(address // _PAGE * _PAGE - _MOAT)))
        _free.ctypes(0, address, 0)
    return moved


class _Handler(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char * 127), ("version", ctypes.c_uint8), ("calls", c_void_p * 5)]


_calls = [ctypes.cast(f, c_void_p) for f in (_allocate, _allocate_zeros, _reallocate, _free.ctypes)]
_handler = _Handler(b"guard pages", 1, (c_void_p * 5)(None, *_calls))
_CAPSULE_NAME = b"mem_handler"


def guard_new_arrays():
    core = "numpy.core" if np.__version__.startswith("1.") else "numpy._core"
    api = import_module(f"{core}._multiarray_umath")._ARRAY_API
    pointer = ctypes.PYFUNCTYPE(ctypes.POINTER(c_void_p), py_object, c_char_p)
    table = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(api, None)
    new = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)
    capsule = new(("PyCapsule_New", ctypes.pythonapi))(
        ctypes.addressof(_handler), _CAPSULE_NAME, None
    )
    ctypes.PYFUNCTYPE(py_object, py_object)(table[_SET_HANDLER])(capsule)
