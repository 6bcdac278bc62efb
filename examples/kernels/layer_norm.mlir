// Each row, brought to mean 0 and variance 1, then scaled and shifted. Parameters: M, N.
#all = affine_map<(m, n) -> (m, n)>
#row = affine_map<(m, n) -> (m)>
#column = affine_map<(m, n) -> (n)>
func.func @layer_norm(%x: tensor<${M}x${N}xf32>, %scale: tensor<${N}xf32>, %shift: tensor<${N}xf32>) -> tensor<${M}x${N}xf32> {
  %zero = arith.constant 0.0 : f32
  %length = arith.constant ${N}.0 : f32
  %epsilon = arith.constant 1.0e-5 : f32
  %rows = tensor.empty() : tensor<${M}xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%rows : tensor<${M}xf32>) -> tensor<${M}xf32>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<${M}x${N}xf32>) outs(%zeros : tensor<${M}xf32>) dimensions = [1]
  %squares = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x, %sums : tensor<${M}x${N}xf32>, tensor<${M}xf32>) outs(%zeros : tensor<${M}xf32>) {
  ^bb0(%value: f32, %sum: f32, %total: f32):
    %mean = arith.divf %sum, %length : f32
    %distance = arith.subf %value, %mean : f32
    %square = arith.mulf %distance, %distance : f32
    %more = arith.addf %total, %square : f32
    linalg.yield %more : f32
  } -> tensor<${M}xf32>
  %empty = tensor.empty() : tensor<${M}x${N}xf32>
  %y = linalg.generic {indexing_maps = [#all, #row, #row, #column, #column, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %sums, %squares, %scale, %shift : tensor<${M}x${N}xf32>, tensor<${M}xf32>, tensor<${M}xf32>, tensor<${N}xf32>, tensor<${N}xf32>)
      outs(%empty : tensor<${M}x${N}xf32>) {
  ^bb0(%value: f32, %sum: f32, %square: f32, %factor: f32, %offset: f32, %out: f32):
    %mean = arith.divf %sum, %length : f32
    %variance = arith.divf %square, %length : f32
    %padded = arith.addf %variance, %epsilon : f32
    %inverse = math.rsqrt %padded : f32
    %distance = arith.subf %value, %mean : f32
    %normal = arith.mulf %distance, %inverse : f32
    %scaled = arith.mulf %normal, %factor : f32
    %shifted = arith.addf %scaled, %offset : f32
    linalg.yield %shifted : f32
  } -> tensor<${M}x${N}xf32>
  return %y : tensor<${M}x${N}xf32>
}
