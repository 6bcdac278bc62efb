#map = affine_map<(d0) -> (-d0 + 40, 16)>
module {
  func.func @row_sum(%arg0: memref<6x40xf32>, %arg1: memref<6xf32>) {
    %cst = arith.constant dense<-0.000000e+00> : vector<2x16xf32>
    %0 = ub.poison : f32
    %c16 = arith.constant 16 : index
    %c40 = arith.constant 40 : index
    %c0 = arith.constant 0 : index
    %c6 = arith.constant 6 : index
    %c2 = arith.constant 2 : index
    scf.for %arg2 = %c0 to %c6 step %c2 {
      %subview = memref.subview %arg1[%arg2] [2] [1] : memref<6xf32> to memref<2xf32, strided<[1], offset: ?>>
      %1 = vector.transfer_read %subview[%c0], %0 {in_bounds = [true]} : memref<2xf32, strided<[1], offset: ?>>, vector<2xf32>
      %2 = scf.for %arg3 = %c0 to %c40 step %c16 iter_args(%arg4 = %cst) -> (vector<2x16xf32>) {
        %4 = affine.min #map(%arg3)
        %subview_0 = memref.subview %arg0[%arg2, %arg3] [2, %4] [1, 1] : memref<6x40xf32> to memref<2x?xf32, strided<[40, 1], offset: ?>>
        %5 = vector.create_mask %c2, %4 : vector<2x16xi1>
        %6 = vector.transfer_read %subview_0[%c0, %c0], %0, %5 {in_bounds = [true, true]} : memref<2x?xf32, strided<[40, 1], offset: ?>>, vector<2x16xf32>
        %7 = arith.select %5, %6, %cst : vector<2x16xi1>, vector<2x16xf32>
        %8 = arith.addf %arg4, %7 : vector<2x16xf32>
        scf.yield %8 : vector<2x16xf32>
      }
      %3 = vector.multi_reduction <add>, %2, %1 [1] : vector<2x16xf32> to vector<2xf32>
      vector.transfer_write %3, %subview[%c0] {in_bounds = [true]} : vector<2xf32>, memref<2xf32, strided<[1], offset: ?>>
    }
    return
  }
}
