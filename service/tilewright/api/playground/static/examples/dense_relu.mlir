// max(x * w + bias, 0)
!X = tensor<${M}x${K}xf32>
!W = tensor<${K}x${N}xf32>
!Y = tensor<${M}x${N}xf32>
#each = affine_map<(m, n) -> (m, n)>
#column = affine_map<(m, n) -> (n)>

func.func @dense_relu(%x: !X, %w: !W, %bias: tensor<${N}xf32>) -> !Y {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !Y
  %init = linalg.fill ins(%zero : f32) outs(%empty : !Y) -> !Y
  %product = linalg.matmul ins(%x, %w : !X, !W) outs(%init : !Y) -> !Y
  %y = linalg.generic
      {indexing_maps = [#each, #column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%product, %bias : !Y, tensor<${N}xf32>) outs(%empty : !Y) {
  ^bb0(%p: f32, %b: f32, %out: f32):
    %sum = arith.addf %p, %b : f32
    %relu = arith.maximumf %sum, %zero : f32
    linalg.yield %relu : f32
  } -> !Y
  return %y : !Y
}
