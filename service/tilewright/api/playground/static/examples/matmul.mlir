// C += A * B. The sizes come from the fields below.
!A = memref<${M}x${K}xf32>
!B = memref<${K}x${N}xf32>
!C = memref<${M}x${N}xf32>

func.func @matmul(%a: !A, %b: !B, %c: !C) {
  linalg.matmul ins(%a, %b : !A, !B) outs(%c : !C)
  return
}
