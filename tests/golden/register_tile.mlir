#map = affine_map<(d0, d1, d2) -> (d0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @matmul(%arg0: memref<24x64xf32>, %arg1: memref<64x192xf32>, %arg2: memref<24x192xf32>) {
    %0 = ub.poison : f32
    %c16 = arith.constant 16 : index
    %c64 = arith.constant 64 : index
    %c12 = arith.constant 12 : index
    %c24 = arith.constant 24 : index
    %c0 = arith.constant 0 : index
    %c192 = arith.constant 192 : index
    %c32 = arith.constant 32 : index
    scf.for %arg3 = %c0 to %c192 step %c32 {
      scf.for %arg4 = %c0 to %c24 step %c12 {
        %subview = memref.subview %arg2[%arg4, %arg3] [12, 32] [1, 1] : memref<24x192xf32> to memref<12x32xf32, strided<[192, 1], offset: ?>>
        %1 = vector.transfer_read %subview[%c0, %c0], %0 {in_bounds = [true, true]} : memref<12x32xf32, strided<[192, 1], offset: ?>>, vector<12x32xf32>
        %2 = scf.for %arg5 = %c0 to %c64 step %c16 iter_args(%arg6 = %1) -> (vector<12x32xf32>) {
          %subview_0 = memref.subview %arg0[%arg4, %arg5] [12, 16] [1, 1] : memref<24x64xf32> to memref<12x16xf32, strided<[64, 1], offset: ?>>
          %subview_1 = memref.subview %arg1[%arg5, %arg3] [16, 32] [1, 1] : memref<64x192xf32> to memref<16x32xf32, strided<[192, 1], offset: ?>>
          %3 = vector.transfer_read %subview_0[%c0, %c0], %0 {in_bounds = [true, true]} : memref<12x16xf32, strided<[64, 1], offset: ?>>, vector<12x16xf32>
          %4 = vector.transfer_read %subview_1[%c0, %c0], %0 {in_bounds = [true, true]} : memref<16x32xf32, strided<[192, 1], offset: ?>>, vector<16x32xf32>
          %5 = vector.contract {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %3, %4, %arg6 : vector<12x16xf32>, vector<16x32xf32> into vector<12x32xf32>
          scf.yield %5 : vector<12x32xf32>
        }
        vector.transfer_write %2, %subview[%c0, %c0] {in_bounds = [true, true]} : vector<12x32xf32>, memref<12x32xf32, strided<[192, 1], offset: ?>>
      }
    }
    return
  }
}
