// Register tiles for each matmul, with the sums kept in registers.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loops:3 = transform.structured.tile_using_for %matmul tile_sizes [4, 16, 1]
      : (!op) -> (!op, !op, !op, !op)
    transform.structured.vectorize %tile vector_sizes [4, 16, 1] : !op
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %f {
      transform.apply_patterns.vector.reduction_to_contract
      transform.apply_patterns.vector.transfer_permutation_patterns
    } : !op
    transform.apply_licm to %loops#2 : !op
    %hoisted = transform.structured.hoist_redundant_vector_transfers %f : (!op) -> !op
    transform.yield
  }
}
