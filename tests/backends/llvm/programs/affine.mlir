func.func private @printMemrefI64(memref<*xi64>)

func.func @show(%value: index) {
  %signed = arith.index_cast %value : index to i64
  vector.print %signed : i64
  return
}

func.func @run(%n: index, %by: index) {
  affine.for %i = -7 to %n step 3 {
    %a = affine.apply affine_map<(i) -> (i floordiv 4 + (i mod 5) * 10 + (i ceildiv 3) * 100)>(%i)
    %b = affine.apply affine_map<(i)[s] -> (i floordiv s + (i mod s) * 10 + (i ceildiv s) * 100)>(%i)[%by]
    %c = affine.min affine_map<(i)[n] -> (3, n - i, i * 2)>(%i)[%n]
    %d = affine.max affine_map<(i) -> (0, -i)>(%i)
    %e = affine.if affine_set<(i)[n] : (i >= 0, n - i - 2 >= 0, i mod 2 == 0)>(%i)[%n] -> index {
      affine.yield %c : index
    } else {
      affine.yield %d : index
    }
    func.call @show(%a) : (index) -> ()
    func.call @show(%b) : (index) -> ()
    func.call @show(%c) : (index) -> ()
    func.call @show(%e) : (index) -> ()
  }

  %table = memref.alloc(%n) : memref<?x4xi64>
  affine.parallel (%i, %j) = (0, 0) to (symbol(%n), 4) {
    %flat = affine.linearize_index [%i, %j] by (%n, 4) : index
    %p:3 = affine.delinearize_index %flat into (%by, 2) : index, index, index
    %mixed = affine.linearize_index [%p#2, %p#1, %p#0] by (10, 10) : index
    %value = arith.index_cast %mixed : index to i64
    affine.store %value, %table[symbol(%n) - %i - 1, (%j + 1) mod 4] : memref<?x4xi64>
  }
  %any = memref.cast %table : memref<?x4xi64> to memref<*xi64>
  call @printMemrefI64(%any) : (memref<*xi64>) -> ()

  %zero = arith.constant 0 : i64
  %sum = affine.for %i = max affine_map<()[n] -> (1, n - 5)>()[%n] to min affine_map<()[n] -> (n, 8)>()[%n] iter_args(%s = %zero) -> i64 {
    %value = affine.load %table[%i, 2] : memref<?x4xi64>
    %more = arith.addi %s, %value : i64
    affine.yield %more : i64
  }
  vector.print %sum : i64

  %r:3 = affine.parallel (%i) = (1) to (symbol(%n)) step (2) reduce ("addi", "muli", "mulf") -> (i64, i64, f32) {
    %value = affine.load %table[%i, 1] : memref<?x4xi64>
    %real = arith.sitofp %value : i64 to f32
    %negative = arith.subi %zero, %value : i64
    affine.yield %value, %negative, %real : i64, i64, f32
  }
  vector.print %r#0 : i64
  vector.print %r#1 : i64
  vector.print %r#2 : f32
  return
}

func.func @main() {
  %n = arith.constant 9 : index
  %by = arith.constant 3 : index
  call @run(%n, %by) : (index, index) -> ()
  return
}
