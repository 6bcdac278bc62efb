"""Which names an exported C function and its parameters may have."""

import ctypes
import re
from collections.abc import Collection, Sequence

from tilewright.errors import InputError

KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept
    const const_cast consteval constexpr constinit continue co_await co_return co_yield decltype
    default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq
    private protected public register reinterpret_cast requires restrict return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true try typedef
    typeid typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq
"""
# What the standard headers define without a symbol in the library.
MACROS = """
    alloca assert atexit at_quick_exit complex errno fpclassify imaginary isfinite isgreater
    isgreaterequal isless islessequal islessgreater isnormal isunordered jmp_buf linux main
    math_errhandling noreturn offsetof signbit std unix unreachable va_arg va_copy va_end va_list
    va_start BUFSIZ EOF FILE HUGE_VAL I INFINITY NAN NULL
"""
# Families of names in the standard headers, OpenMP, BLAS and Tilewright's runtime.
FAMILIES = re.compile(
    r"\w+_t|[A-Z\d_]+_(MAX|MIN|C|WIDTH)|(FP|M|FLT|DBL|EXIT|SEEK)_[A-Z\d_]+"
    r"|(GOMP|omp|cblas|tilewright|TILEWRIGHT)_\w*|[sdcz][a-z]{3,5}_|tilewright"
)


# What follows its name in those of an export's functions.
ENDINGS = ("", "_into", "_load", "_target", "_error", "_free")


def check_name(name: str, needed: Collection[str]) -> None:
    """`needed` are the symbols that the kernel calls."""
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        hint = "start with a letter, and use only letters, digits and `_`"
        raise InputError.at("request", f"`{name}` cannot name a C function\n{hint}")
    # A symbol of the program replaces that of the C library, for every caller.
    library = ctypes.CDLL("libm.so.6")
    symbols = (name + ending for ending in ENDINGS)
    is_linked = any(symbol in needed or _defines(library, symbol) for symbol in symbols)
    if is_linked or name in (KEYWORDS + MACROS).split() or FAMILIES.fullmatch(name):
        message = f"`{name}` cannot name the C function: C or its libraries use it"
        raise InputError.at("request", f"{message}\ntry `{_free_name(name)}`")


def parameter_names(written: Sequence[str], count: int, function: str) -> list[str]:
    """The program's own names where C allows them, and else `arg0`, `arg1`, ..."""

    def is_usable(name: str) -> bool:
        is_ours = (
            re.fullmatch(r"(arg|result)\d+|\w+_((size|stride)\d+|capacity)", name)
            or name == function
        )
        is_taken = is_ours or name in (KEYWORDS + MACROS).split() or FAMILIES.fullmatch(name)
        is_word = re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)
        return bool(is_word) and not is_taken and written.count(name) == 1

    names = written if len(written) == count else [""] * count
    return [name if is_usable(name) else f"arg{number}" for number, name in enumerate(names)]


def _defines(library: ctypes.CDLL, symbol: str) -> bool:
    try:
        library[symbol]
    except AttributeError:
        return False
    return True


def _free_name(name: str) -> str:
    return f"my_{name}_kernel" if FAMILIES.fullmatch(f"my_{name}") else f"my_{name}"
