"""Today's names for the ops of the former standard dialect, and for others that moved."""


def _unchanged(dialect: str, names: str) -> dict[str, str]:
    return {name: f"{dialect}.{name}" for name in names.split()}


# Written after `%result =`.
OPS_WITH_RESULTS = {
    **_unchanged("arith", "addf subf mulf divf remf negf addi subi muli maxsi minsi maxui minui"),
    **_unchanged("arith", "constant cmpf cmpi select bitcast index_cast trunci"),
    **_unchanged("arith", "sitofp uitofp fptosi fptoui"),
    **_unchanged("math", "absf copysign exp exp2 expm1 log log2 log10 log1p powf sqrt rsqrt"),
    **_unchanged("math", "sin cos tanh atan atan2"),
    **_unchanged("memref", "alloc alloca load subview view"),
    "and": "arith.andi",
    "or": "arith.ori",
    "xor": "arith.xori",
    "maxf": "arith.maximumf",
    "minf": "arith.minimumf",
    "divi_signed": "arith.divsi",
    "divi_unsigned": "arith.divui",
    "remi_signed": "arith.remsi",
    "remi_unsigned": "arith.remui",
    "ceildivi_signed": "arith.ceildivsi",
    "floordivi_signed": "arith.floordivsi",
    "shift_left": "arith.shli",
    "shift_right_signed": "arith.shrsi",
    "shift_right_unsigned": "arith.shrui",
    "sexti": "arith.extsi",
    "zexti": "arith.extui",
    "fpext": "arith.extf",
    "fptrunc": "arith.truncf",
    "ceilf": "math.ceil",
    "floorf": "math.floor",
    "fmaf": "math.fma",
    "memref_cast": "memref.cast",
    "get_global_memref": "memref.get_global",
    "tensor_cast": "tensor.cast",
    "extract_element": "tensor.extract",
    "subtensor": "tensor.extract_slice",
    "subtensor_insert": "tensor.insert_slice",
    "tensor.pack": "linalg.pack",
    "tensor.unpack": "linalg.unpack",
    "arith.maxf": "arith.maximumf",
    "arith.minf": "arith.minimumf",
    "math.abs": "math.absf",
}

OPS_WITHOUT_RESULTS = {
    **_unchanged("memref", "store dealloc"),
    **_unchanged("cf", "br cond_br assert"),
    "global_memref": "memref.global",
}
