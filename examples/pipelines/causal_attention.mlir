// softmax(q k^T) v for H heads of N tokens and D features. A token sees no later one.
!tokens = tensor<${H}x${N}x${D}xf32>
!square = tensor<${H}x${N}x${N}xf32>
#each = affine_map<(h, i, j) -> (h, i, j)>
func.func @causal_attention(%q: !tokens, %k: !tokens, %v: !tokens) -> !tokens {
  %zero = arith.constant 0.0 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %square = tensor.empty() : !square
  %no_scores = linalg.fill ins(%zero : f32) outs(%square : !square) -> !square
  %scores = linalg.batch_matmul
      indexing_maps = [affine_map<(h, i, j, d) -> (h, i, d)>, affine_map<(h, i, j, d) -> (h, j, d)>, affine_map<(h, i, j, d) -> (h, i, j)>]
      ins(%q, %k : !tokens, !tokens) outs(%no_scores : !square) -> !square
  %masked = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%scores : !square) outs(%square : !square) {
  ^bb0(%score: f32, %out: f32):
    %i = linalg.index 1 : index
    %j = linalg.index 2 : index
    %is_later = arith.cmpi sgt, %j, %i : index
    %seen = arith.select %is_later, %hidden, %score : f32
    linalg.yield %seen : f32
  } -> !square
  %weights = linalg.softmax dimension(2) ins(%masked : !square) outs(%square : !square) -> !square
  %tokens = tensor.empty() : !tokens
  %nothing = linalg.fill ins(%zero : f32) outs(%tokens : !tokens) -> !tokens
  %mixed = linalg.batch_matmul ins(%weights, %v : !square, !tokens) outs(%nothing : !tokens) -> !tokens
  return %mixed : !tokens
}
