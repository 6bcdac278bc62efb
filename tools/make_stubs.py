"""Writes type stubs for MLIR's Python bindings, which ship without them, into .stubs/."""

import re
from pathlib import Path

from iree.compiler._mlir_libs._mlir import ir
from nanobind.stubgen import StubGen

# `iree.compiler.ir` adds these two to the extension module that it re-exports.
PYTHON_SIDE = """
class Context(_BaseContext): ...

class MLIRError(Exception):
    message: str
    error_diagnostics: list[DiagnosticInfo]
"""

generator = StubGen(module=ir, include_private=True, include_docstrings=False)
generator.put(ir)
package = Path(".stubs/iree/compiler")
package.mkdir(parents=True, exist_ok=True)
(package.parent / "__init__.pyi").touch()
(package / "__init__.pyi").touch()
# Values are generic in their type, which says nothing that we could use.
stub = re.sub(r"\(Generic\[_T\]\)|\[_T\]|(?<=Value|esult)\[\w+Type\]", "", generator.get())
(package / "ir.pyi").write_text(stub + PYTHON_SIDE)
