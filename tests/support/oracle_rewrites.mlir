// The lowerings that oracle.py needs and that MLIR 22 has no pass for.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @decompose(%root: !op {transform.readonly}) {
    %softmaxes = transform.structured.match ops{["linalg.softmax"]} in %root : (!op) -> !op
    transform.foreach %softmaxes : !op {
    ^bb0(%softmax: !op):
      %parts = transform.structured.decompose_interface %softmax : (!op) -> !op
    }
    %packs = transform.structured.match ops{["linalg.pack"]} in %root
        : (!op) -> !transform.op<"linalg.pack">
    transform.foreach %packs : !transform.op<"linalg.pack"> {
    ^bb0(%pack: !transform.op<"linalg.pack">):
      %parts:3 = transform.structured.lower_pack %pack : (!transform.op<"linalg.pack">)
          -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">,
              !transform.op<"linalg.transpose">)
    }
    %unpacks = transform.structured.match ops{["linalg.unpack"]} in %root
        : (!op) -> !transform.op<"linalg.unpack">
    transform.foreach %unpacks : !transform.op<"linalg.unpack"> {
    ^bb0(%unpack: !transform.op<"linalg.unpack">):
      %parts:4 = transform.structured.lower_unpack %unpack : (!transform.op<"linalg.unpack">)
          -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">,
              !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)
    }
    transform.yield
  }

  transform.named_sequence @simplify_vectors(%root: !op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %functions {
      transform.apply_patterns.vector.transfer_permutation_patterns
      transform.apply_patterns.vector.lower_contraction lowering_strategy = outerproduct
    } : !op
    transform.yield
  }
}
