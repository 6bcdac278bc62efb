// Every accepted op of the tensor dialect, on static and dynamic sizes.
!row = tensor<4xf32>
!m = tensor<4x6xf32>
!d = tensor<?x6xf32>

func.func @tensor_ops(%a: !m, %d: !d, %v: f32) -> (tensor<7x7xf32>, !d, !m, !m, tensor<?x6xf32>,
    tensor<6x4xf32>, tensor<?x2x3xf32>, !row, !row, tensor<4x6xi32>, !m, !m, !m, f32, tensor<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %d, %c0 : !d
  %padded = tensor.pad %a low[1, 0] high[2, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %v : f32
  } : !m to tensor<7x7xf32>
  %ramp = tensor.pad %d low[%c1, 0] high[%rows, 0] {
  ^bb0(%i: index, %j: index):
    %whole = arith.index_cast %i : index to i32
    %real = arith.sitofp %whole : i32 to f32
    tensor.yield %real : f32
  } : !d to !d

  // The slices overlap, and the argument must stay as it is.
  %upper = tensor.extract_slice %a[0, 0] [3, 6] [1, 1] : !m to tensor<3x6xf32>
  %shifted = tensor.insert_slice %upper into %a[1, 0] [3, 6] [1, 1] : tensor<3x6xf32> into !m
  %column = tensor.extract_slice %shifted[0, 2] [4, 1] [1, 1] : !m to !row
  %element = tensor.extract %a[%c1, %c1] : !m
  %poked = tensor.insert %element into %shifted[%c0, %c0] : !m
  %joined = tensor.concat dim(0) %d, %poked : (!d, !m) -> tensor<?x6xf32>

  %flat = tensor.collapse_shape %poked [[0, 1]] : !m into tensor<24xf32>
  %shape = arith.constant dense<[6, 4]> : tensor<2xindex>
  %reshaped = tensor.reshape %flat(%shape) : (tensor<24xf32>, tensor<2xindex>) -> tensor<6x4xf32>
  %split = tensor.expand_shape %d [[0], [1, 2]] output_shape [%rows, 2, 3] : !d into tensor<?x2x3xf32>
  %listed = tensor.from_elements %v, %element, %v, %v : !row
  %bits = tensor.bitcast %a : !m to tensor<4x6xi32>

  %splat = tensor.splat %v : !m
  %mirrored = tensor.generate {
  ^bb0(%i: index, %j: index):
    %k = affine.apply affine_map<(i) -> (3 - i)>(%i)
    %x = tensor.extract %a[%k, %j] : !m
    tensor.yield %x : f32
  } : !m
  %sum = arith.addf %splat, %mirrored : !m
  %any = tensor.cast %sum : !m to !d
  %again = tensor.cast %any : !d to !m
  %single = tensor.from_elements %element : tensor<f32>
  return %padded, %ramp, %shifted, %poked, %joined, %reshaped, %split, %column, %listed, %bits,
         %again, %again, %a, %element, %single
    : tensor<7x7xf32>, !d, !m, !m, tensor<?x6xf32>, tensor<6x4xf32>, tensor<?x2x3xf32>, !row, !row,
      tensor<4x6xi32>, !m, !m, !m, f32, tensor<f32>
}
