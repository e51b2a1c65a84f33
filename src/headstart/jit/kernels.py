"""Decorators that compile functions, and the disk cache of the compiled code."""

import contextlib
import functools
import logging
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import platformdirs
from llvmlite import binding
from numba import extending
from numba.core import caching, codegen, compiler, runtime, serialize

from headstart.base.dependencies.code import hash_code
from headstart.base.hashing import hash_tree
from headstart.base.serialization import read_tree, write_tree

INLINE_OPTIONS = {"forceinline": True, "_nrt": False}
_BASE_OPTIONS = {"error_model": "numpy"}
_FASTMATH_FLAGS = {"reassoc", "contract", "arcp", "nsz", "afn"}


def hash_definition(definition: Callable[..., Any]) -> str:
    """Return a digest of a class's or function's name, and of every source file that it could call into."""
    is_closure = "<locals>" in definition.__qualname__  # no source file fully describes a closure
    code_digest = uuid.uuid4().hex if is_closure else hash_code(definition.__module__)
    return hash_tree([definition.__module__, definition.__qualname__, code_digest, hash_code(__name__)])


@functools.cache
def _log_compilation_once() -> None:
    logging.getLogger("headstart").info("Compiling for this machine. Later runs reuse the result.")


class _CompileCache(caching.NullCache):
    """Stores one file for each version and signature of a function, in the user's cache directory.

    Numba's own cache misses edits to a callee in another file, and its shared index lets two
    processes that concurrently compile different signatures load each other's code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def _get_path(self, signature: Any, code_generator: codegen.Codegen) -> Path:
        toolchain = [sys.version, numba.__version__, np.__version__, code_generator.magic_tuple()]
        key = hash_tree([hash_definition(self.function), str(signature), toolchain])
        return platformdirs.user_cache_path("headstart") / hash_code(__name__) / key

    def load_overload(self, signature: Any, context: Any) -> compiler.CompileResult | None:
        runtime.rtsys.initialize(context)  # sufficient for loading; the whole compiler takes 0.3 s more
        try:
            payload = read_tree(self._get_path(signature, context.codegen()))  # corrupt code would segfault
        except OSError, ValueError:
            _log_compilation_once()
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: compiler.CompileResult) -> None:
        if not result.library.has_dynamic_globals:
            with contextlib.suppress(OSError):  # a read-only or full cache only causes recompilation
                payload = np.frombuffer(serialize.dumps(result._reduce()), np.uint8)
                write_tree(self._get_path(signature, result.codegen), payload)


class _LinkOnlyLibrary(codegen.JITCodeLibrary):
    """Code that is only linked into other code, and is optimized there.

    Numba would optimize each function with its callees, and emit machine code, at every level of calls.
    """

    def finalize(self) -> None:
        for variable in self._final_module.global_variables:
            if variable.name.startswith("_ZN08NumbaEnv"):  # Numba writes to this variable next
                self.codegen._add_module(binding.parse_assembly(str(variable)))
        super().finalize()

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LinkOnlyCompiler(compiler.Compiler):
    def __init__(self, typing_context: Any, target_context: Any, _library: Any, *args: Any) -> None:
        library = _LinkOnlyLibrary(target_context.codegen(), "link_only")
        super().__init__(typing_context, target_context, library, *args)


LINK_ONLY_OPTIONS = _BASE_OPTIONS | {"pipeline_class": _LinkOnlyCompiler, "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile a function of arrays and scalars, once per machine. It runs without the GIL."""
    if numba.config.DISABLE_JIT:
        return function
    dispatcher = numba.njit(function, nogil=True, no_cfunc_wrapper=True, **_BASE_OPTIONS, **options)
    dispatcher._cache = _CompileCache(function)
    return cast(F, dispatcher)


def fast_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a kernel whose arithmetic may be reordered and fused. NaN and infinity still propagate."""
    return kernel(function, fastmath=_FASTMATH_FLAGS)


def inline_kernel[F: Callable[..., Any]](function: F, fastmath: bool | set[str] = False) -> F:
    """Compile a kernel that is inlined into compiled callers. It has no reference counts or allocation."""
    return kernel(function, fastmath=fastmath, **INLINE_OPTIONS)


def inline_fast_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a kernel that is both an `inline_kernel` and a `fast_kernel`."""
    return inline_kernel(function, _FASTMATH_FLAGS)


def jitable[F: Callable[..., Any]](function: F) -> F:
    """Let compiled code call `function`, which stays plain Python for other callers."""
    return cast(F, extending.register_jitable(**LINK_ONLY_OPTIONS)(function))
