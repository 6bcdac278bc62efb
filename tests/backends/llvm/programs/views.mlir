!any = memref<?x?xf32, strided<[?, ?], offset: ?>>
func.func private @printMemrefF32(memref<*xf32>)
func.func private @printMemrefI32(memref<*xi32>)
memref.global constant @shape : memref<2xindex> = dense<[8, 3]>
memref.global @counter : memref<i32> = dense<40>
memref.global constant @weights : memref<3xi32> = dense<"0x010000000200000003000000">

func.func @describe(%m: memref<*xf32>) {
  %c0 = arith.constant 0 : index
  %rank = memref.rank %m : memref<*xf32>
  %rows = memref.dim %m, %c0 : memref<*xf32>
  vector.print %rank : index
  vector.print %rows : index
  call @printMemrefF32(%m) : (memref<*xf32>) -> ()
  return
}

func.func @show(%m: !any) {
  %u = memref.cast %m : !any to memref<*xf32>
  call @describe(%u) : (memref<*xf32>) -> ()
  return
}

func.func @run(%c2: index, %c4: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c24 = arith.constant 24 : index
  %flat = memref.alloc(%c24) : memref<?xf32>
  scf.for %i = %c0 to %c24 step %c1 {
    %whole = arith.index_cast %i : index to i32
    %real = arith.sitofp %whole : i32 to f32
    memref.store %real, %flat[%i] : memref<?xf32>
  }
  %cube = memref.expand_shape %flat [[0, 1, 2]] output_shape [%c2, 3, 4] : memref<?xf32> into memref<?x3x4xf32>
  %cube_u = memref.cast %cube : memref<?x3x4xf32> to memref<*xf32>
  call @describe(%cube_u) : (memref<*xf32>) -> ()
  %again = memref.cast %cube_u : memref<*xf32> to memref<2x3x4xf32>

  %plane = memref.subview %again[0, 1, 1] [2, 1, %c2] [1, 1, %c2] : memref<2x3x4xf32> to memref<2x?xf32, strided<[12, ?], offset: 5>>
  %plane_a = memref.cast %plane : memref<2x?xf32, strided<[12, ?], offset: 5>> to !any
  call @show(%plane_a) : (!any) -> ()
  %turned = memref.transpose %plane_a (i, j) -> (j, i) : !any to !any
  call @show(%turned) : (!any) -> ()

  %part = memref.subview %again[0, 1, 0] [2, 2, 4] [1, 1, 1] : memref<2x3x4xf32> to memref<2x2x4xf32, strided<[12, 4, 1], offset: 4>>
  %rows = memref.collapse_shape %part [[0], [1, 2]] : memref<2x2x4xf32, strided<[12, 4, 1], offset: 4>> into memref<2x8xf32, strided<[12, 1], offset: 4>>
  %rows_a = memref.cast %rows : memref<2x8xf32, strided<[12, 1], offset: 4>> to !any
  call @show(%rows_a) : (!any) -> ()

  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %plane_a : !any -> memref<f32>, index, index, index, index, index
  %back = arith.constant -1 : index
  %reversed = memref.reinterpret_cast %base to offset: [%offset], sizes: [%sizes#0, %c4], strides: [%strides#0, %back] : memref<f32> to !any
  call @show(%reversed) : (!any) -> ()

  %shape = memref.get_global @shape : memref<2xindex>
  %tall = memref.reshape %flat(%shape) : (memref<?xf32>, memref<2xindex>) -> memref<?x?xf32>
  %tall_a = memref.cast %tall : memref<?x?xf32> to !any
  call @show(%tall_a) : (!any) -> ()

  %stack = memref.alloca(%c2) : memref<?x2xf32>
  memref.copy %turned, %stack : !any to memref<?x2xf32>
  %stack_a = memref.cast %stack : memref<?x2xf32> to !any
  %first, %second = scf.for %i = %c0 to %c1 step %c1 iter_args(%p = %stack_a, %q = %rows_a) -> (!any, !any) {
    scf.yield %q, %p : !any, !any
  }
  %is_less = arith.cmpi slt, %c4, %c2 : index
  %chosen = arith.select %is_less, %first, %second : !any
  call @show(%chosen) : (!any) -> ()

  %bytes = memref.alloca() : memref<64xi8>
  %words = memref.view %bytes[%c4][%c2] : memref<64xi8> to memref<?x2xf32>
  memref.copy %stack, %words : memref<?x2xf32> to memref<?x2xf32>
  %words_a = memref.cast %words : memref<?x2xf32> to !any
  call @show(%words_a) : (!any) -> ()

  %weights = memref.get_global @weights : memref<3xi32>
  %weight = memref.load %weights[%c2] : memref<3xi32>
  %counter = memref.get_global @counter : memref<i32>
  %old = memref.atomic_rmw addi %weight, %counter[] : (i32, memref<i32>) -> i32
  vector.print %old : i32
  %counter_u = memref.cast %counter : memref<i32> to memref<*xi32>
  call @printMemrefI32(%counter_u) : (memref<*xi32>) -> ()
  memref.dealloc %flat : memref<?xf32>
  return
}

func.func @main() {
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  call @run(%c2, %c4) : (index, index) -> ()
  return
}
