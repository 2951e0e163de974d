"""The few machine operations that Numba lacks, as portable LLVM.

Like Numba's own indexing, they check their bounds only with NUMBA_BOUNDSCHECK=1.
"""

from typing import Any

from llvmlite import ir
from numba import config, extending, types

intrinsic: Any = extending.intrinsic  # its declared type keeps the first parameter, which callers leave out

WINDOW = 64
_WORD = ir.IntType(64)
_BYTES = ir.VectorType(ir.IntType(8), WINDOW)


def pointer(context: Any, builder: Any, array_type: Any, place: Any, to: Any) -> Any:
    """The address of `array[at]`, for `place = (array, at)`, as a pointer to the type `to`."""
    array = context.make_array(array_type)(context, builder, place[0])
    return _checked(context, builder, array, builder.gep(array.data, [place[1]]), to)


def _checked(context: Any, builder: Any, array: Any, address: Any, to: Any) -> Any:
    if config.BOUNDSCHECK:  # type: ignore[attr-defined]
        offset = builder.sub(builder.ptrtoint(address, _WORD), builder.ptrtoint(array.data, _WORD))
        last = builder.sub(builder.mul(array.nitems, array.itemsize), _WORD(context.get_abi_sizeof(to)))
        is_outside = builder.or_(
            builder.icmp_signed("<", offset, _WORD(0)), builder.icmp_signed(">", offset, last)
        )
        with builder.if_then(is_outside):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.bitcast(address, to.as_pointer())


@intrinsic
def bytes_between(_: Any, text: Any, at: Any, low: Any, high: Any) -> Any:
    """A mask whose bit `i` says whether `low <= text[at + i] <= high`, for 64 bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, offset, first, last = arguments

        def repeated(value: Any) -> Any:
            index = ir.IntType(32)
            one = builder.insert_element(_BYTES(None), builder.trunc(value, ir.IntType(8)), index(0))
            return builder.shuffle_vector(one, one, ir.VectorType(index, WINDOW)(None))

        window = builder.load(pointer(context, builder, text, (array, offset), _BYTES), align=1)
        above = builder.sub(window, repeated(first))
        return builder.bitcast(builder.icmp_unsigned("<=", above, repeated(builder.sub(last, first))), _WORD)

    return types.uint64(text, types.int64, types.int64, types.int64), generate


@intrinsic
def copy_window(_: Any, source: Any, at: Any, target: Any, to: Any) -> Any:
    """`target[to : to + 64] = source[at : at + 64]`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        window = builder.load(pointer(context, builder, source, arguments[:2], _BYTES), align=1)
        builder.store(window, pointer(context, builder, target, arguments[2:], _BYTES), align=1)
        return context.get_dummy_value()

    return types.void(source, types.int64, target, types.int64), generate


@intrinsic
def copy_ascii(_: Any, codes: Any, at: Any, target: Any, to: Any) -> Any:
    """Copy the low bytes of 64 code points, and return how many of them are ASCII before any other."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.VectorType(ir.IntType(codes.dtype.bitwidth), WINDOW)
        window = builder.load(pointer(context, builder, codes, arguments[:2], wide), align=1)
        narrow = builder.trunc(window, _BYTES)
        builder.store(narrow, pointer(context, builder, target, arguments[2:], _BYTES), align=1)
        others = builder.icmp_unsigned(">", window, wide([0x7F] * WINDOW))
        return builder.cttz(builder.bitcast(others, _WORD), ir.IntType(1)(0))

    return types.int64(codes, types.int64, target, types.int64), generate


@intrinsic
def storage_of(_: Any, address: Any) -> Any:
    """For the `str` whose `id` is `address`: the bytes of each code point, and the code points as an array
    of 1, of 2 and of 4 bytes. Only the array of that width may be read.

    It needs no GIL, as long as the caller keeps the `str` alive and has taken its `len`.
    """
    kinds = [types.Array(number, 1, "C") for number in (types.uint8, types.uint16, types.uint32)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        stored = python.string_as_string_size_and_kind(builder.inttoptr(arguments[0], python.pyobj))
        data, length, width = stored[1:4]
        arrays = [context.make_array(kind)(context, builder) for kind in kinds]
        for array, size in zip(arrays, map(_WORD, (1, 2, 4)), strict=True):
            array.data, array.nitems, array.itemsize = builder.bitcast(data, array.data.type), length, size
            array.shape = builder.insert_value(array.shape, length, 0)
            array.strides = builder.insert_value(array.strides, size, 0)
        return context.make_tuple(builder, signature.return_type, [width, *(a._getvalue() for a in arrays)])

    return types.Tuple([types.int32, *kinds])(types.int64), generate


@intrinsic
def eight_bytes(_: Any, text: Any, at: Any) -> Any:
    """`text[at : at + 8]` as one little-endian number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(pointer(context, builder, text, arguments, _WORD), align=1)

    return types.uint64(text, types.int64), generate


@intrinsic
def bits_from(_: Any, array: Any, bit: Any) -> Any:
    """The array's bits from number `bit` on, to the end of the four bytes that start with that bit's."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = context.make_array(array)(context, builder, arguments[0])
        first = builder.bitcast(bits.data, ir.IntType(8).as_pointer())
        address = builder.gep(first, [builder.lshr(arguments[1], _WORD(3))])
        loaded = builder.load(_checked(context, builder, bits, address, ir.IntType(32)), align=1)
        return builder.lshr(builder.zext(loaded, _WORD), builder.and_(arguments[1], _WORD(7)))

    return types.uint64(array, types.int64), generate


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The index of the lowest set bit, or 64 if there is none."""
    return types.int64(types.uint64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def choose(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no` without a branch, for conditions that no predictor can guess."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate


@intrinsic
def rarely(_: Any, condition: Any) -> Any:
    """`condition`, which is seldom true. LLVM then moves the code that depends on it out of the way."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flag = arguments[0].type
        expect = builder.module.declare_intrinsic("llvm.expect", [flag], ir.FunctionType(flag, [flag, flag]))
        return builder.call(expect, [arguments[0], flag(0)])

    return types.boolean(types.boolean), generate


@intrinsic
def opaque(_: Any, index: Any) -> Any:
    """`index`, with its origin hidden, since LLVM spends needless instructions on `array[a + b]`."""
    kind = ir.FunctionType(_WORD, [_WORD])
    return types.uint64(types.int64), lambda _, builder, __, args: builder.asm(kind, "", "=r,0", args, False)


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start fetching `array[at]` into the cache. An index outside the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        number = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type)
        builder.call(function, [address, number(0), number(3), number(1)])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate
