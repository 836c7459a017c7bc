"""C++ identifiers for the names of ops, arguments and attributes."""

import re
from collections.abc import Sequence

_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue contract_assert
decltype default defined delete do double dynamic_cast else enum explicit export extern false float for friend goto if
inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template this
thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor
xor_eq _Alignas _Alignof _Atomic _BitInt _Bool _Complex _Decimal32 _Decimal64 _Decimal128 _Float16 _Float32 _Float32x
_Float64 _Float64x _Float128 _Generic _Imaginary _Nonnull _Noreturn _Nullable _Pragma _Static_assert _Thread_local"""
_LOWER_CASE_MACROS = "errno i386 linux math_errhandling sched_priority stderr stdin stdout unix"
RESERVED = frozenset(f"{_KEYWORDS} {_LOWER_CASE_MACROS}".split())

_NOT_IN_IDENTIFIER = re.compile(r"\W", re.ASCII)
_BAD_START = re.compile(r"[0-9]|__(?![A-Z][a-z])")  # `__asm` is the compiler's, and `__MklDummy...` a real op
_MACRO_LIKE = re.compile(r"_?[A-Z][A-Z0-9_]+|[A-Z]{1,3}_\w+|(?:PRI|SCN)[a-zX][A-Z0-9]+")


def identifiers(names: Sequence[str], reserved: frozenset[str] = RESERVED) -> list[str]:
    """A distinct identifier for each name. A name that is fine keeps its spelling; others gain underscores."""
    spelled = [_NOT_IN_IDENTIFIER.sub("_", name) for name in names]
    spelled = ["n" + one if _BAD_START.match(one) else one for one in spelled]
    fine = {name for name, one in zip(names, spelled, strict=True) if name == one} - reserved
    taken = set(fine)
    clashes: dict[str, int] = {}
    result = []
    for name, one in zip(names, spelled, strict=True):
        candidate = one
        if name in fine:
            fine.remove(name)
        else:
            while candidate in taken or candidate in reserved:
                clashes[one] = count = clashes.get(one, 0) + 1
                candidate = f"{one}_{count if count > 1 else ''}"
        taken.add(candidate)
        result.append(candidate)
    return result


def may_be_macro(identifier: str) -> bool:
    """`FFT` is an op and `EOF` a macro, and only the compiler can tell."""
    return bool(_MACRO_LIKE.fullmatch(identifier))
