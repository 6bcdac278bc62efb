// Tensors through calls, loops and branches, where an update in place would destroy a live value.
!t = tensor<4xf32>
!d = tensor<?xf32>

func.func private @same(%x: !t) -> !t {
  return %x : !t
}

func.func private @doubled(%x: !t {bufferization.writable = true}) -> (!t, !t) {
  %y = linalg.add ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  %z = call @same(%y) : (!t) -> !t
  return %y, %z : !t, !t
}

func.func @control(%a: !t {bufferization.writable = true}, %d: !d) -> (!t, !t, !t, !t, !t, !d, !t, !t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %weights = arith.constant dense<[1.0, -2.0, 3.0, 4.0]> : !t
  %empty = tensor.empty() : !t
  %start = linalg.sub ins(%a, %weights : !t, !t) outs(%a : !t) -> !t

  %swapped:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %start, %q = %start) -> (!t, !t) {
    %sum = linalg.add ins(%p, %q : !t, !t) outs(%empty : !t) -> !t
    %twice:2 = func.call @doubled(%sum) : (!t) -> (!t, !t)
    scf.yield %twice#1, %p : !t, !t
  }
  %chosen = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %weights) -> !t {
    %is_first = arith.cmpi eq, %i, %c0 : index
    %next = scf.if %is_first -> !t {
      %product = linalg.mul ins(%p, %start : !t, !t) outs(%empty : !t) -> !t
      scf.yield %product : !t
    } else {
      %sum = linalg.add ins(%p, %start : !t, !t) outs(%p : !t) -> !t
      scf.yield %sum : !t
    }
    scf.yield %next : !t
  }
  %counted:2 = scf.while (%p = %start, %i = %c0) : (!t, index) -> (!t, index) {
    %goes_on = arith.cmpi slt, %i, %c3 : index
    scf.condition(%goes_on) %p, %i : !t, index
  } do {
  ^bb0(%p: !t, %i: index):
    %sum = linalg.add ins(%p, %start : !t, !t) outs(%empty : !t) -> !t
    %j = arith.addi %i, %c1 : index
    scf.yield %sum, %j : !t, index
  }
  %grown = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %d) -> !d {
    %longer = tensor.concat dim(0) %p, %start : (!d, !t) -> !d
    scf.yield %longer : !d
  }
  %halves = scf.forall (%i) = (0) to (4) step (2) shared_outs(%out = %start) -> !t {
    %half = tensor.extract_slice %out[%i] [2] [1] : !t to tensor<2xf32>
    %squared = linalg.square ins(%half : tensor<2xf32>) outs(%half : tensor<2xf32>) -> tensor<2xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %squared into %out[%i] [2] [1] : tensor<2xf32> into !t
    }
  }
  %affine = affine.for %i = 0 to 2 iter_args(%p = %start) -> !t {
    %sum = arith.addf %p, %weights : !t
    affine.yield %sum : !t
  }
  return %swapped#0, %swapped#1, %chosen, %counted#0, %start, %grown, %halves, %affine, %weights
    : !t, !t, !t, !t, !t, !d, !t, !t, !t
}
