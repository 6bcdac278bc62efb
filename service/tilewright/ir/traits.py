"""What kind of op each name stands for. Analyses, steps and back ends all ask this table."""


def _ops(**names_by_dialect: str) -> frozenset[str]:
    return frozenset(
        f"{dialect}.{name}" for dialect, names in names_by_dialect.items() for name in names.split()
    )


# Control flow.
SERIAL_LOOPS = _ops(scf="for", affine="for")
PARALLEL_LOOPS = _ops(scf="parallel forall", affine="parallel")
LOOPS = SERIAL_LOOPS | PARALLEL_LOOPS | {"scf.while"}
CONDITIONALS = _ops(scf="if", affine="if")
# One of its regions runs once, and gives the results.
CHOOSING = CONDITIONALS | _ops(scf="index_switch execute_region", memref="alloca_scope")
YIELDS = _ops(scf="yield condition", affine="yield", memref="alloca_scope.return")
# Its operands become results or block arguments, and are not looked at.
CARRYING = SERIAL_LOOPS | YIELDS | {"scf.while"}
HANDING_ON = CARRYING | _ops(
    func="return", cf="br cond_br switch", scf="parallel reduce reduce.return"
)
# It belongs to the op around it.
PARTS = (YIELDS - {"memref.alloca_scope.return"}) | _ops(
    builtin="module",
    func="return",
    linalg="index yield",
    tensor="yield",
    scf="reduce forall.in_parallel",
)

# Buffers and tensors.
ALLOCATIONS = _ops(memref="alloc alloca")
FREEING = _ops(memref="dealloc realloc")
# Users of a temporary that are no reason to keep it.
BOOKKEEPING = _ops(memref="subview cast dealloc")
# The result has the first operand's elements, at the same indices.
SAME_INDICES = _ops(
    memref="cast memory_space_cast assume_alignment", bufferization="to_buffer to_tensor"
)
MEMREF_RESHAPES = _ops(memref="expand_shape collapse_shape")
TENSOR_RESHAPES = _ops(tensor="expand_shape collapse_shape")
SLICES = _ops(memref="subview", tensor="extract_slice")
# The result shares the first operand's memory.
VIEWS = (
    SAME_INDICES
    | MEMREF_RESHAPES
    | _ops(
        memref="subview reinterpret_cast reshape transpose view extract_strided_metadata",
        vector="type_cast",
    )
)
SIZE_QUERIES = _ops(memref="dim", tensor="dim")

# Accesses.
POISON = "ub.poison"
READ, WRITE = "vector.transfer_read", "vector.transfer_write"
TRANSFERS = frozenset({READ, WRITE})
SCALAR_ACCESSES = _ops(memref="load store", affine="load store")
READERS = _ops(
    memref="load",
    affine="load vector_load",
    vector="transfer_read load maskedload gather expandload",
)
WRITERS = _ops(
    memref="store dealloc",
    affine="store vector_store",
    vector="transfer_write store maskedstore scatter compressstore",
)
# It takes a buffer, and touches none of its elements.
DESCRIBING = _ops(memref="dim rank prefetch")
# The body of a structured op reads other values than its operands' elements with these.
LOOKUPS = SIZE_QUERIES | _ops(memref="load", tensor="extract")

# Arithmetic.
AFFINE_EXTREMES = _ops(affine="min max")
AFFINE_MAPS = AFFINE_EXTREMES | {"affine.apply"}
EXTENSIONS = _ops(arith="extsi extui extf")
CASTS = EXTENSIONS | _ops(arith="truncf trunci index_cast index_castui sitofp uitofp fptosi fptoui")
# It faults on a divisor, or a base, of zero.
DIVISIONS = _ops(arith="divsi divui remsi remui ceildivsi ceildivui floordivsi", math="ipowi")
PRODUCTS = _ops(vector="contract outerproduct fma", math="fma", arith="mulf muli")
# The `math` ops that are a single instruction.
SHORT_MATH = _ops(math="absf absi fma sqrt floor ceil copysign")
# Chains without branches, which are worked through for several registers at once.
INTERLEAVED_MATH = _ops(math="erf exp exp2 expm1 log log1p tanh")


def is_arithmetic(name: str) -> bool:
    """Whether it works on each element by itself, and touches no memory."""
    return name.startswith(("arith.", "math."))


def is_long(name: str) -> bool:
    """Whether it becomes a long sequence of instructions."""
    is_math = name.startswith("math.") and name not in SHORT_MATH
    return is_math or name in DIVISIONS or name == "arith.remf"
