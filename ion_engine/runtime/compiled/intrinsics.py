"""The few machine operations that Numba lacks, as portable LLVM.

Like Numba's own indexing, they check their bounds only with NUMBA_BOUNDSCHECK=1.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import config, extending, types
from numba.core.types import boolean, int64, uint64, void

WINDOW = 64

_ARRAY = None  # in a signature: an array of any type
_BIT, _BYTE, _INT, _WORD = map(ir.IntType, (1, 8, 32, 64))
_BYTES = ir.VectorType(_BYTE, WINDOW)


def _operation(result: Any, *parameters: Any) -> Any:
    """Let kernels call a function that writes LLVM. Its first parameter is the builder.

    Each argument is cast to its type in `parameters`. An array arrives as Numba's structure for it.
    """

    def define(write: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            builder.context = context  # for the bounds check
            arguments = (
                context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            )
            return write(builder, *arguments) or context.get_dummy_value()

        @wraps(write)
        def typed(_: Any, *given: Any) -> Any:
            return result(*(kind or own for kind, own in zip(parameters, given, strict=True))), generate

        return extending.intrinsic(typed)

    return define


def _pointer(builder: Any, array: Any, at: Any, to: Any, data: Any = None) -> Any:
    """The address of `array[at]`, as a pointer to the type `to`. `data` is the array as another type."""
    address = builder.gep(data or array.data, [at])
    if config.BOUNDSCHECK:  # type: ignore[attr-defined]
        offset = builder.sub(builder.ptrtoint(address, _WORD), builder.ptrtoint(array.data, _WORD))
        size = builder.mul(array.nitems, array.itemsize)
        last = builder.sub(size, _WORD(builder.context.get_abi_sizeof(to)))
        is_outside = builder.or_(
            builder.icmp_signed("<", offset, _WORD(0)), builder.icmp_signed(">", offset, last)
        )
        with builder.if_then(is_outside):
            builder.context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.bitcast(address, to.as_pointer())


@_operation(void, _ARRAY, int64, _ARRAY, int64)
def copy_window(builder: Any, source: Any, at: Any, target: Any, to: Any) -> None:
    """`target[to : to + 64] = source[at : at + 64]`"""
    window = builder.load(_pointer(builder, source, at, _BYTES), align=1)
    builder.store(window, _pointer(builder, target, to, _BYTES), align=1)


@_operation(uint64, _ARRAY, int64)
def eight_bytes(builder: Any, text: Any, at: Any) -> Any:
    """`text[at : at + 8]` as one little-endian number."""
    return builder.load(_pointer(builder, text, at, _WORD), align=1)


@_operation(uint64, _ARRAY, int64)
def bits_from(builder: Any, array: Any, bit: Any) -> Any:
    """The array's bits from number `bit` on, to the end of the four bytes that start with that bit's."""
    as_bytes = builder.bitcast(array.data, _BYTE.as_pointer())
    loaded = builder.load(_pointer(builder, array, builder.lshr(bit, _WORD(3)), _INT, as_bytes), align=1)
    return builder.lshr(builder.zext(loaded, _WORD), builder.and_(bit, _WORD(7)))


@_operation(int64, boolean, int64, int64)
def choose(builder: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no` without a branch, for conditions that no predictor can guess."""
    chosen = builder.select(condition, yes, no)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@_operation(boolean, boolean)
def rarely(builder: Any, condition: Any) -> Any:
    """`condition`, which is seldom true. LLVM then moves the code that depends on it out of the way."""
    expect = builder.module.declare_intrinsic("llvm.expect", [_BIT], ir.FunctionType(_BIT, [_BIT, _BIT]))
    return builder.call(expect, [condition, _BIT(0)])


@_operation(uint64, int64)
def opaque(builder: Any, index: Any) -> Any:
    """`index`, with its origin hidden, since LLVM spends needless instructions on `array[a + b]`."""
    return builder.asm(ir.FunctionType(_WORD, [_WORD]), "", "=r,0", [index], False)


@_operation(void, _ARRAY, int64)
def prefetch(builder: Any, array: Any, at: Any) -> None:
    """Start fetching `array[at]` into the cache. An index outside the array does no harm."""
    address = builder.bitcast(builder.gep(array.data, [at]), _BYTE.as_pointer())
    function_type = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type)
    builder.call(function, [address, _INT(0), _INT(3), _INT(1)])
