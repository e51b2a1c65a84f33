"""Compilation with Numba. No other package uses Numba's internals.

- `@part` makes a mutable dataclass that compiled code receives as a pointer to a struct. Scalars are
  copied in, and written back even after an exception. Arrays are shared, so modify them in place.
- `@entry_point` compiles a function of parts, or runs the same code uncompiled if an argument
  contains an ordinary Python object.
- `@kernel` compiles a function of arrays and scalars, which is cheap to call from Python too. The
  `fast` variants allow reordered arithmetic, and the `inline` variants are inlined into compiled callers.
- `@inline_method` inlines a method of a part into its compiled callers.
- `@jitable` lets compiled code call a function that is plain Python for other callers.
- `@force_inline` does the same, and inlines the function into its compiled callers.
- `@optional_method` calls a hook that a part need not define, at no cost if it does not.

`simd` has tiles of values in vector registers, and `arrays` has unchecked views, both for numeric kernels.
"""

from headstart.jit.kernels import fast_kernel, inline_fast_kernel, inline_kernel, jitable, kernel
from headstart.jit.struct import can_compile, entry_point, force_inline, inline_method, optional_method, part

__all__ = [
    "can_compile",
    "entry_point",
    "fast_kernel",
    "force_inline",
    "inline_fast_kernel",
    "inline_kernel",
    "inline_method",
    "jitable",
    "kernel",
    "optional_method",
    "part",
]
