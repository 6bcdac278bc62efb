// STEPS steps of a 7-point stencil on a cube of side N. INNER is N - 2: the faces stay as they are.
!cube = tensor<${N}x${N}x${N}xf32>
!inner = tensor<${INNER}x${INNER}x${INNER}xf32>
#each = affine_map<(z, y, x) -> (z, y, x)>
func.func @heat(%start: !cube) -> !cube {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %steps = arith.constant ${STEPS} : index
  %own = arith.constant 0.4 : f32
  %other = arith.constant 0.1 : f32
  %end = scf.for %time = %c0 to %steps step %c1 iter_args(%u = %start) -> !cube {
    %centre = tensor.extract_slice %u[1, 1, 1] [${INNER}, ${INNER}, ${INNER}] [1, 1, 1] : !cube to !inner
    %front = tensor.extract_slice %u[0, 1, 1] [${INNER}, ${INNER}, ${INNER}] [1, 1, 1] : !cube to !inner
    %back = tensor.extract_slice %u[2, 1, 1] [${INNER}, ${INNER}, ${INNER}] [1, 1, 1] : !cube to !inner
    %above = tensor.extract_slice %u[1, 0, 1] [${INNER}, ${INNER}, ${INNER}] [1, 1, 1] : !cube to !inner
    %below = tensor.extract_slice %u[1, 2, 1] [${INNER}, ${INNER}, ${INNER}] [1, 1, 1] : !cube to !inner
    %left = tensor.extract_slice %u[1, 1, 0] [${INNER}, ${INNER}, ${INNER}] [1, 1, 1] : !cube to !inner
    %right = tensor.extract_slice %u[1, 1, 2] [${INNER}, ${INNER}, ${INNER}] [1, 1, 1] : !cube to !inner
    %empty = tensor.empty() : !inner
    %next = linalg.generic {indexing_maps = [#each, #each, #each, #each, #each, #each, #each, #each], iterator_types = ["parallel", "parallel", "parallel"]}
        ins(%centre, %front, %back, %above, %below, %left, %right : !inner, !inner, !inner, !inner, !inner, !inner, !inner) outs(%empty : !inner) {
    ^bb0(%c: f32, %z0: f32, %z1: f32, %y0: f32, %y1: f32, %x0: f32, %x1: f32, %out: f32):
      %z = arith.addf %z0, %z1 : f32
      %y = arith.addf %y0, %y1 : f32
      %x = arith.addf %x0, %x1 : f32
      %zy = arith.addf %z, %y : f32
      %around = arith.addf %zy, %x : f32
      %kept = arith.mulf %c, %own : f32
      %gained = arith.mulf %around, %other : f32
      %new = arith.addf %kept, %gained : f32
      linalg.yield %new : f32
    } -> !inner
    %stored = tensor.insert_slice %next into %u[1, 1, 1] [${INNER}, ${INNER}, ${INNER}] [1, 1, 1] : !inner into !cube
    scf.yield %stored : !cube
  }
  return %end : !cube
}
