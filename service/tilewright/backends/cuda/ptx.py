"""From LLVM IR to PTX."""

import functools
import importlib.metadata
from typing import Any

from llvmlite import binding

from tilewright.backends.llvm import codegen
from tilewright.errors import InputError
from tilewright.targets import Target

# Every driver since CUDA 12.0 reads it.
PTX_VERSION = "+ptx80"
# The C library's functions that the `math` ops may call, which NVIDIA's libdevice has too.
LIBRARY = ["sinf", "cosf", "tanf", "sin", "cos", "tan", "pow", "erfc", "fmodf", "fmod"]


@functools.cache
def machine(target: Target) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    kind = binding.Target.from_triple(target.triple)
    return kind.create_target_machine(target.cpu, PTX_VERSION, opt=3)


def optimized(source: str, target: Target) -> Any:
    context = binding.create_context()
    module = binding.parse_assembly(source, context)
    module.triple, module.data_layout = target.triple, str(machine(target).target_data)
    if called := [it for it in module.functions if it.is_declaration and it.name in LIBRARY]:
        try:
            library = binding.parse_bitcode(_libdevice(called[0].name), context)
        except InputError:
            # The traceback would hold it in a cycle, which may free its context first.
            module.close()
            raise
        library.triple, library.data_layout = module.triple, module.data_layout
        names = [function.name for function in library.functions if not function.is_declaration]
        for function in called:
            function.name = f"__nv_{function.name}"
        module.link_in(library)
        for function in (it for it in module.functions if it.name in names):
            function.linkage = "internal"
    return codegen.cleaned_up(module, machine(target))


def assembly(source: str, target: Target) -> str:
    return str(machine(target).emit_assembly(optimized(source, target)))


def _libdevice(wanted: str) -> bytes:
    try:
        files = importlib.metadata.files("nvidia-nvvm") or []
    except importlib.metadata.PackageNotFoundError:
        message = f"on a GPU, `{wanted}` comes from NVIDIA's libdevice"
        raise InputError.at("request", f"{message}\npip install 'tilewright[cuda]'") from None
    return next(file for file in files if file.name == "libdevice.10.bc").read_binary()
