#map = affine_map<(d0) -> (-d0 + 10, 4)>
module {
  func.func @matmul(%arg0: memref<10x16xf32>, %arg1: memref<16x32xf32>, %arg2: memref<10x32xf32>) {
    %c8 = arith.constant 8 : index
    %c16 = arith.constant 16 : index
    %c32 = arith.constant 32 : index
    %c0 = arith.constant 0 : index
    %c10 = arith.constant 10 : index
    %c4 = arith.constant 4 : index
    scf.for %arg3 = %c0 to %c10 step %c4 {
      %0 = affine.min #map(%arg3)
      scf.for %arg4 = %c0 to %c32 step %c16 {
        %subview = memref.subview %arg2[%arg3, %arg4] [%0, 16] [1, 1] : memref<10x32xf32> to memref<?x16xf32, strided<[32, 1], offset: ?>>
        scf.for %arg5 = %c0 to %c16 step %c8 {
          %subview_0 = memref.subview %arg0[%arg3, %arg5] [%0, 8] [1, 1] : memref<10x16xf32> to memref<?x8xf32, strided<[16, 1], offset: ?>>
          %subview_1 = memref.subview %arg1[%arg5, %arg4] [8, 16] [1, 1] : memref<16x32xf32> to memref<8x16xf32, strided<[32, 1], offset: ?>>
          linalg.matmul ins(%subview_0, %subview_1 : memref<?x8xf32, strided<[16, 1], offset: ?>>, memref<8x16xf32, strided<[32, 1], offset: ?>>) outs(%subview : memref<?x16xf32, strided<[32, 1], offset: ?>>)
        }
      }
    }
    return
  }
}
