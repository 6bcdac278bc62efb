// A 3x3 box blur in two stages, with shifted slices as PyTorch and JAX write them.
!image = tensor<1538x2562xf32>
!rows = tensor<1538x2560xf32>
!blurred = tensor<1536x2560xf32>
#each = affine_map<(y, x) -> (y, x)>
#three = {indexing_maps = [#each, #each, #each, #each], iterator_types = ["parallel", "parallel"]}
func.func @blur(%image: !image) -> !blurred {
  %third = arith.constant 0.33333334 : f32
  %left = tensor.extract_slice %image[0, 0] [1538, 2560] [1, 1] : !image to !rows
  %middle = tensor.extract_slice %image[0, 1] [1538, 2560] [1, 1] : !image to !rows
  %right = tensor.extract_slice %image[0, 2] [1538, 2560] [1, 1] : !image to !rows
  %rows = tensor.empty() : !rows
  %blur_x = linalg.generic #three ins(%left, %middle, %right : !rows, !rows, !rows) outs(%rows : !rows) {
  ^bb0(%a: f32, %b: f32, %c: f32, %out: f32):
    %two = arith.addf %a, %b : f32
    %sum = arith.addf %two, %c : f32
    %mean = arith.mulf %sum, %third : f32
    linalg.yield %mean : f32
  } -> !rows
  %above = tensor.extract_slice %blur_x[0, 0] [1536, 2560] [1, 1] : !rows to !blurred
  %level = tensor.extract_slice %blur_x[1, 0] [1536, 2560] [1, 1] : !rows to !blurred
  %below = tensor.extract_slice %blur_x[2, 0] [1536, 2560] [1, 1] : !rows to !blurred
  %blurred = tensor.empty() : !blurred
  %blur_y = linalg.generic #three ins(%above, %level, %below : !blurred, !blurred, !blurred) outs(%blurred : !blurred) {
  ^bb0(%a: f32, %b: f32, %c: f32, %out: f32):
    %two = arith.addf %a, %b : f32
    %sum = arith.addf %two, %c : f32
    %mean = arith.mulf %sum, %third : f32
    linalg.yield %mean : f32
  } -> !blurred
  return %blur_y : !blurred
}
