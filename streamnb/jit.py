"""How kernels are compiled and cached, and the array types that they take."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import codegen, compiler, datamodel, ir, lowering, typed_passes, types
from numba.core.compiler_machinery import register_pass
from numba.core.types.common import Buffer
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Words = NDArray[np.uint32]
F = TypeVar("F", bound=Callable[..., Any])

# In a kernel, int() leaves a word unsigned, and unsigned mixed with signed becomes a float.
signed = cast(Callable[[Any], int], np.int64)

_PACKAGE = Path(__file__).parent
# Files with their code or constants.
_IN_KERNELS = re.compile(rb"streamnb\.jit|numba|^KEYS_AT|^NOT_IN_FORCE", re.MULTILINE)


@cache
def _cache_folder(package: str) -> str:
    """numba notices a change only in a kernel's own file, so name the cache after all of them."""
    files = [_PACKAGE / "jit.py", _PACKAGE / "packing.py", *(_PACKAGE / package).rglob("*.py")]
    sources = [file.read_bytes() for file in sorted(files)]
    stamp = zlib.crc32(b"".join(source for source in sources if _IN_KERNELS.search(source)))
    root = os.environ.get("NUMBA_CACHE_DIR") or _PACKAGE / "__pycache__"
    checked = "-checked" if os.environ.get("NUMBA_BOUNDSCHECK") == "1" else ""
    # Where it is read-only, numba uses ~/.cache.
    return os.path.join(root, f"kernels-{package}-{stamp:08x}{checked}")


def kernel(function: F) -> F:
    """Compile on first use. Kernels allocate nothing, so they run without reference counting.

    They are inlined into each other, because a call copies every word of its arrays' descriptions:
    hundreds for a model. No fastmath: replicas must reach the same bits. An index is never
    negative: `_Lower` leaves out the check for one that counts from the end.
    """
    return _compiled(function, cache=True, pipeline_class=_KernelCompiler)


def unlocked(function: F) -> F:
    """A kernel that may take long, and lets other threads run meanwhile."""
    return _compiled(function, cache=True, nogil=True, pipeline_class=_KernelCompiler)


def inner(function: F) -> F:
    """A kernel that only kernels may call. It gets no machine code of its own, which saves time."""
    return _compiled(function, no_cpython_wrapper=True, pipeline_class=_InnerCompiler)


def direct(function: F) -> F:
    """For a kernel that is called for single events, and always with the same types.

    It skips numba's look at the arguments' types, which takes longer than scoring a short text.
    """
    dispatcher: Any = function
    compiled: list[Callable[..., Any]] = []

    def call(*arguments: Any) -> Any:
        if not compiled:
            compiled.append(dispatcher.compile(tuple(map(numba.typeof, arguments))))
        return compiled[0](*arguments)

    return cast(F, call)


def _compiled(function: F, **options: Any) -> F:
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, _cache_folder(function.__module__.split(".")[1])
    try:
        jit: Any = numba.njit
        decorate = jit(
            error_model="numpy", _nrt=False, no_cfunc_wrapper=True, forceinline=True, **options
        )
        return cast(F, decorate(function))
    finally:
        config.CACHE_DIR = theirs


# The rest of this file makes compiling and running faster, by leaving out what gains us nothing.
# It overrides private methods of numba, so pyproject.toml holds that to one version.


class _WholeTuple(datamodel.models.TupleModel):
    """Passed as one value. numba would take it apart at each call, word by word."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()  # type: ignore[no-untyped-call]

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    def from_argument(self, builder: Any, value: Any) -> Any:
        return value


def _tuple_model(models: Any, kind: Any) -> Any:
    """Other code in this process that uses numba keeps the usual way."""
    is_ours = kind.instance_class.__module__.startswith("streamnb.")
    model: Any = _WholeTuple if is_ours else datamodel.models.TupleModel
    return model(models, kind)


datamodel.registry.default_manager.register(types.NamedTuple, _tuple_model)


class _Lower(lowering.Lower):
    """Keeps arguments, and whatever else is set once at a kernel's start, as plain values.

    numba would store each in memory and load all of it at every use, and LLVM would then spend
    most of its time on undoing that for a model's statistics. It also makes each index unsigned.
    """

    def pre_lower(self) -> None:
        super().pre_lower()  # type: ignore[no-untyped-call]
        assigned = Counter(
            assignment.target.name
            for block in self.blocks.values()
            for assignment in block.find_insts(ir.Assign)
        )
        at_start = (a.target.name for a in self.blocks[min(self.blocks)].find_insts(ir.Assign))
        self._values = {name: None for name in at_start if assigned[name] == 1}

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._values:
            self._values[name] = value
        else:
            super().storevar(value, name, argidx)  # type: ignore[no-untyped-call]

    def loadvar(self, name: str) -> Any:
        if name in self._values:
            return self._values[name]
        return super().loadvar(name)  # type: ignore[no-untyped-call]

    def delvar(self, name: str) -> None:
        if name not in self._values:  # which hold no reference to give up
            super().delvar(name)  # type: ignore[no-untyped-call]

    def lower_getitem(self, result: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        get: Any = super().lower_getitem
        return get(result, expr, array, index, _with_unsigned_index(signature))

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        put: Any = super().lower_setitem
        return put(array, index, value, _with_unsigned_index(signature))


def _with_unsigned_index(signature: Any) -> Any:
    array, index, *value = signature.args
    if not isinstance(array, Buffer):
        return signature
    return signature.replace(args=(array, _unsigned(index), *value))


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types(list(map(_unsigned, cast(Any, index))))
    return types.uintp if isinstance(index, types.Integer) else index


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "streamnb_lowering"

    @property
    def lowering_class(self) -> Any:
        return _Lower


class _KernelCode(codegen.JITCodeLibrary):
    """From LLVM's code to the machine's."""

    def _optimize_functions(self, ll_module: Any) -> None:
        """Only tidy up. All is optimised once, when it has been inlined."""
        ll_module.data_layout = self._codegen._data_layout
        builder = self._pass_builder()
        for function in ll_module.functions:
            if not function.is_declaration:
                passes = llvm.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_instruction_combine_pass()
                passes.add_simplify_cfg_pass()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        builder = self._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)

    def _pass_builder(self) -> Any:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization, options.slp_vectorization = True, False
        # Unrolling doubles the code and the time to compile it, and most of our loops are short.
        options.loop_unrolling = options.loop_interleaving = False
        return llvm.create_pass_builder(_with_widest_vectors(self._codegen), options)


@cache
def _with_widest_vectors(generator: Any) -> Any:
    """As numba's target machine, which on Intel's processors would use half of each vector."""
    options: dict[str, Any] = {}
    generator._customize_tm_options(options)
    if "+avx512f" in options["features"]:
        options["features"] += ",-prefer-256-bit"
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**options)


class _InnerCode(_KernelCode):
    def _optimize_final_module(self) -> None:
        """Keep a copy for callers to inline, and leave nothing to make machine code of."""
        self._shared_module = self._final_module.clone()
        _set_linkage(self._shared_module, "linkonce_odr")
        _set_linkage(self._final_module, "available_externally")


def _set_linkage(module: Any, linkage: str) -> None:
    for function in module.functions:
        if not function.is_declaration:
            function.linkage = linkage


class _KernelCompiler(compiler.Compiler):
    code: Any = _KernelCode

    def __init__(self, typing: Any, target: Any, library: None, *more: Any) -> None:
        code = self.code(target.codegen(), "streamnb")
        code.enable_object_caching()
        super().__init__(typing, target, code, *more)  # type: ignore[no-untyped-call]

    def define_pipelines(self) -> list[Any]:
        [pipeline] = super().define_pipelines()  # type: ignore[no-untyped-call]
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class _InnerCompiler(_KernelCompiler):
    code = _InnerCode


@inner
def times(a: int, b: int) -> int:
    """The product modulo 2**64, for hashing. The compiler assumes that `*` never overflows."""
    return signed(np.uint64(a) * np.uint64(b))
