"""From LLVM IR to machine code for the host."""

import functools
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import Any

from llvmlite import binding
from llvmlite import ir as ll
from llvmlite.binding.newpassmanagers import NewPassManager

from tilewright.targets import machine


@functools.cache
def _target(cpu: str, features: str) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.initialize_native_asmparser()
    target = binding.Target.from_triple(binding.get_process_triple())
    made = target.create_target_machine(cpu, features, opt=2, reloc="pic", codemodel="small")
    # The comments mark loops and spills.
    made.set_asm_verbosity(True)
    return made


def target() -> Any:
    return _target(machine.host().cpu, machine.host().llvm_features)


def text_of(module: ll.Module, more: Iterable[str] = ()) -> str:
    """Each function gets the attributes that it needs, and `more`."""
    # LLVM splits 512-bit vectors on Intel's CPUs unless a function asks for them.
    bits = 8 * machine.host().vector_bytes
    attributes = (
        "nounwind",
        f'"min-legal-vector-width"="{bits}"',
        f'"prefer-vector-width"="{bits}"',
        '"probe-stack"="inline-asm"',
        *more,
    )
    for function in module.functions:
        if not function.is_declaration:
            # llvmlite's own `add` knows no attributes with values.
            set.update(function.attributes, attributes)
    return str(module)


def runtime_text() -> str:
    return resources.files(__package__).joinpath("runtime.ll").read_text()


def parse(text: str, context: Any = None) -> Any:
    module = binding.parse_assembly(text, context or binding.create_context())
    module.triple, module.data_layout = target().triple, str(target().target_data)
    module.verify()
    return module


def optimize(module: Any) -> Any:
    """Scalar clean-ups only: loops are unrolled and vectorized by the strategy or not at all."""
    options = binding.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = options.loop_interleaving = False
    options.loop_vectorization = options.slp_vectorization = False
    builder = binding.create_pass_builder(target(), options)
    # The layers of a network often give the same loop nest again and again.
    merging = binding.create_new_module_pass_manager()
    merging.add_merge_functions_pass()
    for manager in (merging, builder.getModulePassManager()):
        manager.run(module, builder)
        # llvmlite's own `close` finds the empty `_dispose` of another base class first.
        NewPassManager._dispose(manager)
        manager.detach()
    return module


def load(module: Any, imports: Mapping[str, int], exports: Iterable[str]) -> Any:
    return load_object(target().emit_object(module), imports, exports)


def load_object(object_file: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> Any:
    """Maps each export to its address. The code is unloaded when the result is dropped."""
    library = binding.JITLibraryBuilder().add_object_img(object_file)
    library.add_current_process()
    for name, address in imports.items():
        library.import_symbol(name, address)
    for name in exports:
        library.export_symbol(name)
    # A linker keeps a part of each library for good, so each has its own.
    return library.link(binding.create_lljit_compiler(use_jit_link=True), "library")
