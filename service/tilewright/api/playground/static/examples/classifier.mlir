// Two layers and a softmax. auto cuts them into kernels: Run, then click one.
!X = tensor<${batch}x256xf32>
!H = tensor<${batch}x512xf32>
!Y = tensor<${batch}x128xf32>
!W1 = tensor<256x512xf32>
!W2 = tensor<512x128xf32>

func.func @classify(%x: !X, %w1: !W1, %w2: !W2) -> !Y {
  %zero = arith.constant 0.0 : f32
  %h = tensor.empty() : !H
  %h_zeros = linalg.fill ins(%zero : f32) outs(%h : !H) -> !H
  %hidden = linalg.matmul ins(%x, %w1 : !X, !W1) outs(%h_zeros : !H) -> !H
  %relu = linalg.map ins(%hidden : !H) outs(%h : !H) (%value: f32, %out: f32) {
    %positive = arith.maximumf %value, %zero : f32
    linalg.yield %positive : f32
  }
  %y = tensor.empty() : !Y
  %y_zeros = linalg.fill ins(%zero : f32) outs(%y : !Y) -> !Y
  %logits = linalg.matmul ins(%relu, %w2 : !H, !W2) outs(%y_zeros : !Y) -> !Y
  %scores = linalg.softmax dimension(1) ins(%logits : !Y) outs(%y : !Y) -> !Y
  return %scores : !Y
}
