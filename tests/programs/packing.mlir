// Packs and unpacks: exact, padded, permuted, with one tiled dimension, and of dynamic size.
!m = tensor<6x8xf32>
!d = tensor<?x8xf32>

func.func @packing(%a: !m, %d: !d, %v: f32) -> (tensor<2x3x4x2xf32>, tensor<2x3x4x3xf32>, !m, !m,
    tensor<8x?x4xf32>, !d, tensor<?x8x?xf32>) {
  %c0 = arith.constant 0 : index
  %e1 = tensor.empty() : tensor<2x3x4x2xf32>
  %exact = linalg.pack %a outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 2]
    into %e1 : !m -> tensor<2x3x4x2xf32>
  %e2 = tensor.empty() : tensor<2x3x4x3xf32>
  %padded = linalg.pack %a padding_value(%v : f32) inner_dims_pos = [0, 1] inner_tiles = [4, 3]
    into %e2 : !m -> tensor<2x3x4x3xf32>
  %e3 = tensor.empty() : !m
  %other = linalg.negf ins(%exact : tensor<2x3x4x2xf32>) outs(%e1 : tensor<2x3x4x2xf32>) -> tensor<2x3x4x2xf32>
  %first = linalg.unpack %other outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 2]
    into %e3 : tensor<2x3x4x2xf32> -> !m
  %second = linalg.unpack %padded inner_dims_pos = [0, 1] inner_tiles = [4, 3]
    into %a : tensor<2x3x4x3xf32> -> !m

  %rows = tensor.dim %d, %c0 : !d
  %tiles = affine.apply affine_map<(n) -> (n ceildiv 4)>(%rows)
  %e4 = tensor.empty(%tiles) : tensor<8x?x4xf32>
  %dynamic = linalg.pack %d padding_value(%v : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0]
    inner_tiles = [4] into %e4 : !d -> tensor<8x?x4xf32>
  %e5 = tensor.empty(%rows) : !d
  %third = linalg.unpack %dynamic outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [4]
    into %e5 : tensor<8x?x4xf32> -> !d
  %count = arith.ceildivui %rows, %tiles : index
  %e6 = tensor.empty(%count, %tiles) : tensor<?x8x?xf32>
  %free = linalg.pack %d padding_value(%v : f32) inner_dims_pos = [0] inner_tiles = [%tiles]
    into %e6 : !d -> tensor<?x8x?xf32>
  return %exact, %padded, %first, %second, %dynamic, %third, %free
    : tensor<2x3x4x2xf32>, tensor<2x3x4x3xf32>, !m, !m, tensor<8x?x4xf32>, !d, tensor<?x8x?xf32>
}
