"""From MLIR ops to LLVM IR and object files: what does not depend on the kind of device."""
