#map = affine_map<(d0) -> (-d0 + 100, 64)>
#map1 = affine_map<(d0) -> ((d0 floordiv 32) * 32)>
#map2 = affine_map<(d0) -> (d0 floordiv 32)>
#map3 = affine_map<(d0) -> (d0 mod 32)>
#map4 = affine_map<(d0) -> ((d0 + 31) floordiv 32 - d0 floordiv 32)>
#map5 = affine_map<(d0) -> ((d0 + 31) floordiv 32)>
#map6 = affine_map<(d0) -> (-d0 + 33, 16)>
#map7 = affine_map<(d0, d1, d2) -> (d1, d0 * 32 + d2)>
#map8 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map9 = affine_map<(d0) -> (-d0 + 25, 6)>
#map10 = affine_map<(d0, d1) -> (32, d0 - d1)>
#map11 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map12 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map13 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  func.func @matmul(%arg0: memref<25x33xf32>, %arg1: memref<33x100xf32>, %arg2: memref<25x100xf32>) {
    %0 = ub.poison : f32
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index
    %c6 = arith.constant 6 : index
    %c25 = arith.constant 25 : index
    %c16 = arith.constant 16 : index
    %c33 = arith.constant 33 : index
    %c0 = arith.constant 0 : index
    %c100 = arith.constant 100 : index
    %c64 = arith.constant 64 : index
    %alloc = memref.alloc() {alignment = 64 : i64} : memref<2x16x32xf32>
    scf.for %arg3 = %c0 to %c100 step %c64 {
      %1 = affine.min #map(%arg3)
      %subview = memref.subview %arg2[0, %arg3] [25, %1] [1, 1] : memref<25x100xf32> to memref<25x?xf32, strided<[100, 1], offset: ?>>
      %2 = affine.apply #map1(%1)
      %3 = affine.apply #map2(%1)
      %4 = affine.apply #map3(%1)
      %5 = affine.apply #map4(%1)
      %6 = affine.apply #map5(%1)
      scf.for %arg4 = %c0 to %c33 step %c16 {
        %7 = affine.min #map6(%arg4)
        %subview_0 = memref.subview %arg0[0, %arg4] [25, %7] [1, 1] : memref<25x33xf32> to memref<25x?xf32, strided<[33, 1], offset: ?>>
        %subview_1 = memref.subview %arg1[%arg4, %arg3] [%7, %1] [1, 1] : memref<33x100xf32> to memref<?x?xf32, strided<[100, 1], offset: ?>>
        %subview_2 = memref.subview %subview_1[0, 0] [%7, %2] [1, 1] : memref<?x?xf32, strided<[100, 1], offset: ?>> to memref<?x?xf32, strided<[100, 1], offset: ?>>
        %subview_3 = memref.subview %alloc[0, 0, 0] [%3, %7, 32] [1, 1, 1] : memref<2x16x32xf32> to memref<?x?x32xf32, strided<[512, 32, 1]>>
        linalg.generic {indexing_maps = [#map7, #map8], iterator_types = ["parallel", "parallel", "parallel"]} ins(%subview_2 : memref<?x?xf32, strided<[100, 1], offset: ?>>) outs(%subview_3 : memref<?x?x32xf32, strided<[512, 32, 1]>>) {
        ^bb0(%in: f32, %out: f32):
          linalg.yield %in : f32
        }
        %subview_4 = memref.subview %subview_1[0, %2] [%7, %4] [1, 1] : memref<?x?xf32, strided<[100, 1], offset: ?>> to memref<?x?xf32, strided<[100, 1], offset: ?>>
        %subview_5 = memref.subview %alloc[%3, 0, 0] [%5, %7, %4] [1, 1, 1] : memref<2x16x32xf32> to memref<?x?x?xf32, strided<[512, 32, 1], offset: ?>>
        linalg.generic {indexing_maps = [#map7, #map8], iterator_types = ["parallel", "parallel", "parallel"]} ins(%subview_4 : memref<?x?xf32, strided<[100, 1], offset: ?>>) outs(%subview_5 : memref<?x?x?xf32, strided<[512, 32, 1], offset: ?>>) {
        ^bb0(%in: f32, %out: f32):
          linalg.yield %in : f32
        }
        %subview_6 = memref.subview %alloc[0, 0, 0] [%6, %7, 32] [1, 1, 1] : memref<2x16x32xf32> to memref<?x?x32xf32, strided<[512, 32, 1]>>
        scf.for %arg5 = %c0 to %c25 step %c6 {
          %8 = affine.min #map9(%arg5)
          %9 = vector.create_mask %8, %c1 : vector<6x1xi1>
          scf.for %arg6 = %c0 to %1 step %c32 {
            %10 = affine.min #map10(%1, %arg6)
            %11 = affine.apply #map2(%arg6)
            %subview_7 = memref.subview %subview[%arg5, %arg6] [%8, %10] [1, 1] : memref<25x?xf32, strided<[100, 1], offset: ?>> to memref<?x?xf32, strided<[100, 1], offset: ?>>
            %12 = vector.create_mask %c1, %10 : vector<1x32xi1>
            %13 = vector.create_mask %8, %10 : vector<6x32xi1>
            %14 = vector.transfer_read %subview_7[%c0, %c0], %0, %13 {in_bounds = [true, true]} : memref<?x?xf32, strided<[100, 1], offset: ?>>, vector<6x32xf32>
            %15 = scf.for %arg7 = %c0 to %7 step %c1 iter_args(%arg8 = %14) -> (vector<6x32xf32>) {
              %subview_8 = memref.subview %subview_0[%arg5, %arg7] [%8, 1] [1, 1] : memref<25x?xf32, strided<[33, 1], offset: ?>> to memref<?x1xf32, strided<[33, 1], offset: ?>>
              %subview_9 = memref.subview %subview_6[%11, %arg7, 0] [1, 1, %10] [1, 1, 1] : memref<?x?x32xf32, strided<[512, 32, 1]>> to memref<1x1x?xf32, strided<[512, 32, 1], offset: ?>>
              %16 = vector.transfer_read %subview_8[%c0, %c0], %0, %9 {in_bounds = [true, true]} : memref<?x1xf32, strided<[33, 1], offset: ?>>, vector<6x1xf32>
              %17 = vector.transfer_read %subview_9[%c0, %c0, %c0], %0, %12 {in_bounds = [true, true]} : memref<1x1x?xf32, strided<[512, 32, 1], offset: ?>>, vector<1x32xf32>
              %18 = vector.contract {indexing_maps = [#map11, #map12, #map13], iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<add>} %16, %17, %arg8 : vector<6x1xf32>, vector<1x32xf32> into vector<6x32xf32>
              scf.yield %18 : vector<6x32xf32>
            }
            vector.transfer_write %15, %subview_7[%c0, %c0], %13 {in_bounds = [true, true]} : vector<6x32xf32>, memref<?x?xf32, strided<[100, 1], offset: ?>>
          }
        }
      }
    }
    memref.dealloc %alloc : memref<2x16x32xf32>
    return
  }
}
