// Vector ops that steps seldom make, and the control flow that passes vectors on.
!m = memref<3x6xf32>
!v = vector<4xf32>
!k = vector<4xi1>

memref.global "private" @table : !m = dense<[
  [1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
  [7.0, 8.0, 9.0, 10.0, 11.0, 12.0],
  [13.0, 14.0, 15.0, 16.0, 17.0, 18.0]]>

func.func private @printMemrefF32(memref<*xf32>)

func.func @accesses(%v: !v, %on: !k) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %m = memref.get_global @table : !m
  %far = arith.constant dense<[3, 100, -1, 3]> : vector<4xi8>
  %gathered = vector.gather %m[%c1, %c2][%far], %on, %v : !m, vector<4xi8>, !k, !v into !v
  vector.print %gathered : !v
  %all = arith.constant dense<true> : !k
  %zeros = arith.constant dense<0.0> : !v
  %masked = vector.mask %on {
    vector.gather %m[%c1, %c2][%far], %all, %zeros : !m, vector<4xi8>, !k, !v into !v
  } : !k -> !v
  vector.print %masked : !v
  %expanded = vector.expandload %m[%c2, %c3], %on, %v : !m, !k, !v into !v
  vector.print %expanded : !v
  %loaded = vector.maskedload %m[%c2, %c1], %on, %v : !m, !k, !v into !v
  vector.print %loaded : !v
  vector.scatter %m[%c1, %c2][%far], %on, %v : !m, vector<4xi8>, !k, !v
  vector.compressstore %m[%c2, %c3], %on, %v : !m, !k, !v
  %c0 = arith.constant 0 : index
  vector.maskedstore %m[%c0, %c1], %on, %v : !m, !k, !v
  %any = memref.cast %m : !m to memref<*xf32>
  call @printMemrefF32(%any) : (memref<*xf32>) -> ()
  return
}

func.func @products(%v: !v, %on: !k) {
  %pair = arith.constant dense<[2.0, -3.0]> : vector<2xf32>
  %outer = vector.outerproduct %pair, %v : vector<2xf32>, !v
  %larger = vector.outerproduct %pair, %v, %outer {kind = #vector.kind<mul>} : vector<2xf32>, !v
  vector.print %larger : vector<2x4xf32>
  %scale = arith.constant 3.0 : f32
  %some = vector.mask %on { vector.outerproduct %v, %scale, %v : !v, f32 } : !k -> !v
  vector.print %some : !v
  %every = vector.mask %on { vector.outerproduct %v, %scale : !v, f32 } : !k -> !v
  vector.print %every : !v
  %right = arith.constant dense<[1.0, 2.0, 3.0, 5.0, 7.0, 11.0]> : vector<6xf32>
  %product = llvm.intr.matrix.multiply %v, %right
      {lhs_rows = 2 : i32, lhs_columns = 2 : i32, rhs_columns = 3 : i32}
      : (!v, vector<6xf32>) -> vector<6xf32>
  %turned = llvm.intr.matrix.transpose %product {rows = 2 : i32, columns = 3 : i32}
      : vector<6xf32> into vector<6xf32>
  vector.print %turned : vector<6xf32>
  %all = vector.reduction <mul>, %v : !v into f32
  vector.print %all : f32
  return
}

func.func @moves(%v: !v, %on: !k) {
  %c2 = arith.constant 2 : index
  %nine = arith.constant 9.0 : f32
  %inserted = vector.insert %nine, %v[%c2] : f32 into !v
  %kept = vector.mask %on, %inserted { vector.yield %v : !v } : !k -> !v
  vector.print %kept : !v
  %rows = arith.constant dense<0.0> : vector<2x5xf32>
  %placed = vector.insert_strided_slice %inserted, %rows {offsets = [1, 1], strides = [1]}
      : !v into vector<2x5xf32>
  %part = vector.extract_strided_slice %placed {offsets = [1, 2], sizes = [1, 3], strides = [1, 1]}
      : vector<2x5xf32> to vector<1x3xf32>
  vector.print %part : vector<1x3xf32>
  %halves = vector.bitcast %v : !v to vector<8xi16>
  vector.print %halves : vector<8xi16>
  return
}

func.func @scalars(%v: !v) {
  %left = arith.constant dense<[-128, -128, -7, 7, 127, -7]> : vector<6xi8>
  %right = arith.constant dense<[127, 2, -2, -2, -1, -128]> : vector<6xi8>
  %divsi = arith.divsi %left, %right : vector<6xi8>
  %divui = arith.divui %left, %right : vector<6xi8>
  %remsi = arith.remsi %left, %right : vector<6xi8>
  %remui = arith.remui %left, %right : vector<6xi8>
  %floor = arith.floordivsi %left, %right : vector<6xi8>
  %ceilsi = arith.ceildivsi %left, %right : vector<6xi8>
  %ceilui = arith.ceildivui %left, %right : vector<6xi8>
  %zeros = math.ctlz %right : vector<6xi8>
  %shifted = arith.shrsi %left, %zeros : vector<6xi8>
  vector.print %divsi : vector<6xi8>
  vector.print %divui : vector<6xi8>
  vector.print %remsi : vector<6xi8>
  vector.print %remui : vector<6xi8>
  vector.print %floor : vector<6xi8>
  vector.print %ceilsi : vector<6xi8>
  vector.print %ceilui : vector<6xi8>
  vector.print %shifted : vector<6xi8>
  %roots = math.sqrt %v : !v
  %is_nan = math.isnan %roots : !v
  %inverses = math.rsqrt %v : !v
  %base = vector.extract %v[1] : f32 from !v
  %exponent = arith.constant -3 : i32
  %power = math.fpowi %base, %exponent : f32, i32
  %powers = vector.broadcast %power : f32 to !v
  %chosen = arith.select %is_nan, %powers, %inverses : !k, !v
  %fused = math.fma %chosen, %v, %powers : !v
  vector.print %fused : !v
  %whole = arith.fptosi %v : !v to vector<4xi8>
  vector.print %whole : vector<4xi8>
  return
}

func.func @pick(%flag: i8, %a: !v, %b: !v) -> !v {
  cf.switch %flag : i8, [default: ^out(%a : !v), -1: ^out(%b : !v), 1: ^both(%a, %b : !v, !v)]
^both(%first: !v, %second: !v):
  %difference = arith.subf %first, %second : !v
  cf.br ^out(%difference : !v)
^out(%result: !v):
  return %result : !v
}

func.func @swaps(%v: !v) {
  %start = arith.constant -1 : index
  %c1 = arith.constant 1 : index
  %ones = arith.constant dense<1.0> : !v
  %last:3 = scf.while (%i = %start, %a = %v, %b = %ones) : (index, !v, !v) -> (index, !v, !v) {
    %goes_on = arith.cmpi sle, %i, %c1 : index
    scf.condition(%goes_on) %i, %b, %a : index, !v, !v
  } do {
  ^bb0(%i: index, %a: !v, %b: !v):
    %flag = arith.index_cast %i : index to i8
    %picked = func.call @pick(%flag, %a, %b) : (i8, !v, !v) -> !v
    vector.print %picked : !v
    %next = scf.index_switch %i -> !v
    case 0 {
      %sum = arith.addf %a, %b : !v
      scf.yield %sum : !v
    }
    default {
      scf.yield %a : !v
    }
    %j = arith.addi %i, %c1 : index
    scf.yield %j, %next, %b : index, !v, !v
  }
  vector.print %last#1 : !v
  return
}

func.func @main() {
  %v = arith.constant dense<[0.25, -2.5, 4.0, -1.0]> : !v
  %on = arith.constant dense<[true, false, true, true]> : !k
  call @accesses(%v, %on) : (!v, !k) -> ()
  call @products(%v, %on) : (!v, !k) -> ()
  call @moves(%v, %on) : (!v, !k) -> ()
  call @scalars(%v) : (!v) -> ()
  call @swaps(%v) : (!v) -> ()
  return
}
