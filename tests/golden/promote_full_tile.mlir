#map = affine_map<(d0) -> (-d0 + 10, 4)>
module {
  func.func @matmul(%arg0: memref<10x16xf32>, %arg1: memref<16x32xf32>, %arg2: memref<10x32xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    %c8 = arith.constant 8 : index
    %c16 = arith.constant 16 : index
    %c32 = arith.constant 32 : index
    %c0 = arith.constant 0 : index
    %c10 = arith.constant 10 : index
    %c4 = arith.constant 4 : index
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<4x8xf32>
    %alloc_0 = memref.alloc() {alignment = 64 : i64} : memref<8x16xf32>
    %alloc_1 = memref.alloc() {alignment = 64 : i64} : memref<4x16xf32>
    scf.for %arg3 = %c0 to %c10 step %c4 {
      %0 = affine.min #map(%arg3)
      %subview = memref.subview %alloc[0, 0] [%0, 8] [1, 1] : memref<4x8xf32> to memref<?x8xf32, strided<[8, 1]>>
      %subview_2 = memref.subview %alloc_1[0, 0] [%0, 16] [1, 1] : memref<4x16xf32> to memref<?x16xf32, strided<[16, 1]>>
      scf.for %arg4 = %c0 to %c32 step %c16 {
        %subview_3 = memref.subview %arg2[%arg3, %arg4] [%0, 16] [1, 1] : memref<10x32xf32> to memref<?x16xf32, strided<[32, 1], offset: ?>>
        scf.for %arg5 = %c0 to %c16 step %c8 {
          %subview_4 = memref.subview %arg0[%arg3, %arg5] [%0, 8] [1, 1] : memref<10x16xf32> to memref<?x8xf32, strided<[16, 1], offset: ?>>
          %subview_5 = memref.subview %arg1[%arg5, %arg4] [8, 16] [1, 1] : memref<16x32xf32> to memref<8x16xf32, strided<[32, 1], offset: ?>>
          linalg.fill ins(%cst : f32) outs(%alloc : memref<4x8xf32>)
          linalg.copy ins(%subview_4 : memref<?x8xf32, strided<[16, 1], offset: ?>>) outs(%subview : memref<?x8xf32, strided<[8, 1]>>)
          linalg.copy ins(%subview_5 : memref<8x16xf32, strided<[32, 1], offset: ?>>) outs(%alloc_0 : memref<8x16xf32>)
          linalg.fill ins(%cst : f32) outs(%alloc_1 : memref<4x16xf32>)
          linalg.copy ins(%subview_3 : memref<?x16xf32, strided<[32, 1], offset: ?>>) outs(%subview_2 : memref<?x16xf32, strided<[16, 1]>>)
          linalg.matmul ins(%alloc, %alloc_0 : memref<4x8xf32>, memref<8x16xf32>) outs(%alloc_1 : memref<4x16xf32>)
          linalg.copy ins(%subview_2 : memref<?x16xf32, strided<[16, 1]>>) outs(%subview_3 : memref<?x16xf32, strided<[32, 1], offset: ?>>)
        }
      }
    }
    memref.dealloc %alloc_1 : memref<4x16xf32>
    memref.dealloc %alloc_0 : memref<8x16xf32>
    memref.dealloc %alloc : memref<4x8xf32>
    return
  }
}
