// One kernel serves every size. The field "inputs" below gives those of a run.
!In = memref<?x?xi8>
!Out = memref<?x?xi32>

func.func @matmul_i8(%a: !In, %b: !In, %c: !Out) {
  linalg.matmul ins(%a, %b : !In, !In) outs(%c : !Out)
  return
}
