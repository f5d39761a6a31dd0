"""Short fixed-width vectors for numba kernels, on generic LLVM vectors: nothing is tied to x86.

Arithmetic is lane by lane, and a scalar operand is repeated in every lane. Loads and stores index
an array as flat memory and check no bounds. A width is a compile-time constant.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from plor_ros.vision.kernel import inline

Lanes = Any  # a vector, which exists only inside compiled code
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic  # drops the first parameter
INT32 = ir.IntType(32)


def aligned_zeros(shape: int | tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Return zeros that start on a cache line, with slack for a vector that overhangs the end."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 512, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype = dtype
        self.width = width
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}x{width})")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Any) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _constant(numbers: Sequence[int]) -> Any:
    return ir.Constant(ir.VectorType(INT32, len(numbers)), list(numbers))


def _shuffle(builder: Any, value: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(value, value, _constant(order))


def _broadcast(context: Any, builder: Any, value: Any, source: Any, vector: Any) -> Any:
    if isinstance(source, Vector):
        assert source == vector, (source, vector)
        return value
    scalar = context.cast(builder, value, source, vector.dtype)
    empty = ir.Constant(context.get_value_type(vector), None)
    return _shuffle(builder, builder.insert_element(empty, scalar, INT32(0)), [0] * vector.width)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(pointee).as_pointer())


# ---- Memory and constants


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    vector = Vector(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, index, width), emit


@intrinsic
def load_scalar(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, array.dtype))

    return array.dtype(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    assert array.dtype == vector.dtype, (array, vector)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)
        return context.get_dummy_value()

    return types.none(array, index, vector), emit


@intrinsic
def store_scalar(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.cast(builder, args[2], value, array.dtype)
        builder.store(element, _address(context, builder, signature, args, array.dtype))
        return context.get_dummy_value()

    return types.none(array, index, value), emit


@intrinsic(prefer_literal=True)
def full(_: Any, value: Any, width: Any) -> Any:
    vector = Vector(types.unliteral(value), width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], value, vector)

    return vector(value, width), emit


@intrinsic(prefer_literal=True)
def lane_numbers(_: Any, width: Any) -> Any:
    count = width.literal_value
    return Vector(types.int32, count)(width), lambda *_: _constant(range(count))


# ---- Lane-by-lane arithmetic


def _binary(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a = _broadcast(context, builder, args[0], left, vector)
            b = _broadcast(context, builder, args[1], right, vector)
            return combine(builder, vector, a, b)

        return vector(left, right), emit

    return apply


def _define_operator(name: str, integer_instruction: str, float_instruction: str = "") -> None:
    def combine(builder: Any, vector: Any, a: Any, b: Any) -> Any:
        if vector.is_float:
            return getattr(builder, float_instruction)(a, b, flags=["fast"])
        return getattr(builder, integer_instruction)(a, b)

    apply = _binary(combine)

    # numba wants this signature to equal the lambda's, annotations included.
    def select(left, right):  # type: ignore[no-untyped-def]
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)

    overload(getattr(operator, f"__{name}__"))(select)
    overload(getattr(operator, f"__i{name}__"))(select)


_define_operator("add", "add", "fadd")
_define_operator("sub", "sub", "fsub")
_define_operator("mul", "mul", "fmul")
_define_operator("truediv", "sdiv", "fdiv")
_define_operator("and", "and_")
_define_operator("or", "or_")
_define_operator("xor", "xor")
_define_operator("lshift", "shl")
_define_operator("rshift", "ashr")


def _exceeds(builder: Any, vector: Any, a: Any, b: Any) -> Any:
    if vector.is_float:
        return builder.fcmp_ordered(">", a, b)
    compare = builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned
    return compare(">", a, b)


def _larger(builder: Any, vector: Any, a: Any, b: Any) -> Any:
    return builder.select(_exceeds(builder, vector, a, b), a, b)


def _smaller(builder: Any, vector: Any, a: Any, b: Any) -> Any:
    return builder.select(_exceeds(builder, vector, b, a), a, b)


def _greater_mask(builder: Any, vector: Any, a: Any, b: Any) -> Any:
    return builder.sext(_exceeds(builder, vector, a, b), a.type)


maximum = _binary(_larger)
minimum = _binary(_smaller)
greater = _binary(_greater_mask)  # -1 (all bits set) where a > b, else 0


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type])
        name = f"llvm.sqrt.v{vector.width}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return vector(vector), emit


# ---- Conversions


def _conversion(dtype: Any) -> Any:
    @intrinsic
    def convert(_: Any, source: Any) -> Any:
        result = Vector(dtype, source.width)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            target = context.get_value_type(result)
            if result.is_float:
                return (builder.sitofp if source.dtype.signed else builder.uitofp)(value, target)
            if source.is_float:
                value = builder.fptosi(value, ir.VectorType(INT32, source.width))
            if dtype.bitwidth == source.dtype.bitwidth:
                return value
            if dtype.bitwidth < source.dtype.bitwidth:
                return builder.trunc(value, target)
            return (builder.sext if source.dtype.signed else builder.zext)(value, target)

        return result(source), emit

    return convert


to_int8 = _conversion(types.int8)
to_uint8 = _conversion(types.uint8)
to_int16 = _conversion(types.int16)
to_uint16 = _conversion(types.uint16)
to_int32 = _conversion(types.int32)
to_float = _conversion(types.float32)


@intrinsic
def reinterpret(_: Any, source: Any) -> Any:
    """Read float32 bits as int32, or the reverse."""
    result = Vector(types.int32 if source.is_float else types.float32, source.width)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(source), emit


# ---- Across lanes


def _selection(choose: Callable[[int], Sequence[int]]) -> Any:
    @intrinsic
    def select(_: Any, source: Any) -> Any:
        order = choose(source.width)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _shuffle(builder, args[0], order)

        return Vector(source.dtype, len(order))(source), emit

    return select


evens = _selection(lambda width: range(0, width, 2))
odds = _selection(lambda width: range(1, width, 2))
low_half = _selection(lambda width: range(width // 2))
high_half = _selection(lambda width: range(width // 2, width))
paired_colours = _selection(lambda _: (0, 3, 1, 4, 2, 5, 6, 7))  # BGRBGR.. becomes BBGGRR..
transposed_8x16 = _selection(lambda width: [lane % 8 * 16 + lane // 8 for lane in range(width)])


@intrinsic
def interleave(_: Any, first: Any, second: Any) -> Any:
    """Return a vector twice as wide whose evens are `first` and whose odds are `second`."""
    order = [lane // 2 + lane % 2 * first.width for lane in range(2 * first.width)]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.shuffle_vector(args[0], args[1], _constant(order))

    return Vector(first.dtype, 2 * first.width)(first, second), emit


def _reduction(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            half = vector.width // 2
            while half:
                low = _shuffle(builder, value, range(half))
                high = _shuffle(builder, value, range(half, 2 * half))
                value = combine(builder, vector, low, high)
                half //= 2
            return builder.extract_element(value, INT32(0))

        return vector.dtype(vector), emit

    return reduce


def _sum(builder: Any, vector: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b) if vector.is_float else builder.add(a, b)


lane_sum = _reduction(_sum)
lane_max = _reduction(_larger)


@intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """Pack a mask of up to 64 lanes into a uint64, with lane 0 as the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.icmp_signed("<", args[0], ir.Constant(args[0].type, None))
        return builder.zext(builder.bitcast(flags, ir.IntType(mask.width)), ir.IntType(64))

    return types.uint64(mask), emit


# ---- Functions built on the above


@inline
def absolute(x: Lanes) -> Lanes:
    return maximum(x, 0 - x)


@inline
def clip(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return minimum(maximum(x, low), high)


@inline
def log2(x: Lanes) -> Lanes:
    """Approximate: a float's bits are a piecewise linear log2, and a parabola bends each piece."""
    bits = reinterpret(x)
    fraction = to_float(bits & 0x7FFFFF) * (1 / 2**23)
    return to_float(bits) * (1 / 2**23) - 127.0 + fraction * (1.0 - fraction) * 0.346


@inline
def exp(x: Lanes) -> Lanes:
    """Approximate: the construction of `log2` run backwards, never below 2**-30."""
    exponent = maximum(x * 1.442695, -30.0) + 127.0
    fraction = exponent - to_float(to_int32(exponent))
    return reinterpret(to_int32((exponent - fraction * (1.0 - fraction) * 0.34) * 2.0**23))
