"""From LLVM IR to machine code for a target."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from llvmlite import binding
from llvmlite import ir as ll
from llvmlite.binding.newpassmanagers import NewPassManager

from tilewright.targets import Target, host


@functools.cache
def machine(target: Target) -> Any:
    """For the oldest CPU of the architecture. Each function names the features that it may use."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
    cpu = "x86-64" if target.is_x86 else "generic"
    made = binding.Target.from_triple(target.triple).create_target_machine(
        cpu, opt=2, reloc="pic", codemodel="small"
    )
    # The comments mark loops and spills.
    made.set_asm_verbosity(True)
    return made


def attributes(target: Target) -> tuple[str, ...]:
    # LLVM splits 512-bit vectors on Intel's CPUs unless a function asks for them.
    bits = 8 * target.vector_bytes
    features = ",".join(f"+{name}" for name in target.features)
    return (
        "nounwind",
        f'"target-features"="{features}"',
        f'"tune-cpu"="{target.cpu}"',
        f'"min-legal-vector-width"="{bits}"',
        f'"prefer-vector-width"="{bits}"',
        '"probe-stack"="inline-asm"',
    )


def text_of(module: ll.Module, target: Target) -> str:
    for function in module.functions:
        if not function.is_declaration:
            # llvmlite's own `add` knows no attributes with values.
            set.update(function.attributes, attributes(target))
    return str(module)


def optimized(text: str, target: Target) -> Any:
    module = binding.parse_assembly(text, binding.create_context())
    module.triple, module.data_layout = target.triple, str(machine(target).target_data)
    return cleaned_up(module, machine(target))


def cleaned_up(module: Any, machine: Any) -> Any:
    """Scalar clean-ups only: loops are unrolled and vectorized by the strategy or not at all."""
    module.verify()
    options = binding.create_pipeline_tuning_options(speed_level=1)
    options.loop_unrolling = options.loop_interleaving = False
    options.loop_vectorization = options.slp_vectorization = False
    builder = binding.create_pass_builder(machine, options)
    # The layers of a network often give the same loop nest again and again.
    merging = binding.create_new_module_pass_manager()
    merging.add_merge_functions_pass()
    for manager in (merging, builder.getModulePassManager()):
        manager.run(module, builder)
        # llvmlite's own `close` finds the empty `_dispose` of another base class first.
        NewPassManager._dispose(manager)
        manager.detach()
    return module


def object_file(text: str, target: Target) -> bytes:
    return bytes(machine(target).emit_object(optimized(text, target)))


def load(object_file: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> Any:
    """Maps each export to its address. The code is unloaded when the result is dropped."""
    machine(host())  # The linker needs LLVM set up, even where nothing was compiled.
    library = binding.JITLibraryBuilder().add_object_img(object_file)
    library.add_current_process()
    for name, address in imports.items():
        library.import_symbol(name, address)
    for name in exports:
        library.export_symbol(name)
    # A linker keeps a part of each library for good, so each has its own.
    return library.link(binding.create_lljit_compiler(use_jit_link=True), "library")
