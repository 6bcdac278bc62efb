// A * B of f16, summed in f32. Parameters: M, K, N.
func.func @matmul(%a: tensor<${M}x${K}xf16>, %b: tensor<${K}x${N}xf16>) -> tensor<${M}x${N}xf16> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<${M}x${N}xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<${M}x${N}xf32>) -> tensor<${M}x${N}xf32>
  %sums = linalg.matmul ins(%a, %b : tensor<${M}x${K}xf16>, tensor<${K}x${N}xf16>) outs(%zeros : tensor<${M}x${N}xf32>) -> tensor<${M}x${N}xf32>
  %halves = tensor.empty() : tensor<${M}x${N}xf16>
  %c = linalg.copy ins(%sums : tensor<${M}x${N}xf32>) outs(%halves : tensor<${M}x${N}xf16>) -> tensor<${M}x${N}xf16>
  return %c : tensor<${M}x${N}xf16>
}
