// Softmax of each row.
!Rows = tensor<${M}x${N}xf32>

func.func @softmax(%x: !Rows) -> !Rows {
  %empty = tensor.empty() : !Rows
  %y = linalg.softmax dimension(1) ins(%x : !Rows) outs(%empty : !Rows) -> !Rows
  return %y : !Rows
}
