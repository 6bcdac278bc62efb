func.func @fibonacci(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  %small = arith.cmpi sle, %n, %one : i32
  cf.cond_br %small, ^done(%n : i32), ^recur
^done(%result: i32):
  return %result : i32
^recur:
  %m = arith.subi %n, %one : i32
  %l = arith.subi %m, %one : i32
  %a = call @fibonacci(%m) : (i32) -> i32
  %b = call @fibonacci(%l) : (i32) -> i32
  %sum = arith.addi %a, %b : i32
  cf.br ^done(%sum : i32)
}

func.func @pick(%flag: i32) -> (i32, f64) {
  %ten = arith.constant 10 : i32
  %half = arith.constant 0.5 : f64
  cf.switch %flag : i32, [default: ^out(%flag : i32), 1: ^out(%ten : i32), -2: ^twice]
^twice:
  %twenty = arith.addi %ten, %ten : i32
  return %twenty, %half : i32, f64
^out(%value: i32):
  %real = arith.sitofp %value : i32 to f64
  return %value, %real : i32, f64
}

func.func @count(%start: index, %stop: index, %step: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %trips, %last = scf.for %i = %start to %stop step %step iter_args(%n = %c0, %at = %c0) -> (index, index) {
    %more = arith.addi %n, %c1 : index
    scf.yield %more, %i : index, index
  }
  %signed = arith.index_cast %last : index to i64
  vector.print %trips : index
  vector.print %signed : i64
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c7 = arith.constant 7 : index
  %minus5 = arith.constant -5 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %twelve = arith.constant 12 : i32

  %f = call @fibonacci(%twelve) : (i32) -> i32
  vector.print %f : i32

  call @count(%minus5, %c7, %c3) : (index, index, index) -> ()
  call @count(%c7, %c7, %c1) : (index, index, index) -> ()
  call @count(%c7, %minus5, %c3) : (index, index, index) -> ()
  call @count(%c0, %c1, %c7) : (index, index, index) -> ()

  %from = arith.constant -3 : i32
  %to = arith.constant 3 : i32
  scf.for %flag = %from to %to step %one : i32 {
    %whole, %real = func.call @pick(%flag) : (i32) -> (i32, f64)
    vector.print %whole : i32
    vector.print %real : f64
  }

  %low = arith.constant 120 : i8
  %high = arith.constant 140 : i8
  %by = arith.constant 10 : i8
  scf.for unsigned %byte = %low to %high step %by : i8 {
    vector.print %byte : i8
  }

  %power, %steps = scf.while (%p = %one, %n = %zero) : (i32, i32) -> (i32, i32) {
    %go = arith.cmpi slt, %p, %f : i32
    scf.condition(%go) %p, %n : i32, i32
  } do {
  ^bb0(%p: i32, %n: i32):
    %double = arith.addi %p, %p : i32
    %next = arith.addi %n, %one : i32
    scf.yield %double, %next : i32, i32
  }
  vector.print %power : i32
  vector.print %steps : i32

  scf.for %i = %c0 to %c7 step %c1 {
    %chosen = scf.index_switch %i -> i32
    case 1 { scf.yield %twelve : i32 }
    case 5 { scf.yield %f : i32 }
    default {
      %early = arith.cmpi ult, %i, %c3 : index
      %v = scf.if %early -> i32 { scf.yield %zero : i32 } else { scf.yield %one : i32 }
      scf.yield %v : i32
    }
    vector.print %chosen : i32
  }

  %total = scf.execute_region -> i32 {
    cf.br ^loop(%twelve, %zero : i32, i32)
  ^loop(%left: i32, %sum: i32):
    %more = arith.addi %sum, %left : i32
    %fewer = arith.subi %left, %one : i32
    %again = arith.cmpi sgt, %fewer, %zero : i32
    cf.cond_br %again, ^loop(%fewer, %more : i32, i32), ^end
  ^end:
    scf.yield %more : i32
  }
  vector.print %total : i32

  %sum, %most = scf.parallel (%i, %j) = (%c1, %minus5) to (%c7, %c3) step (%c1, %c3) init (%c3, %c0) -> (index, index) {
    %product = arith.muli %i, %j : index
    scf.reduce(%i, %product : index, index) {
    ^bb0(%a: index, %b: index):
      %r = arith.addi %a, %b : index
      scf.reduce.return %r : index
    }, {
    ^bb0(%a: index, %b: index):
      %r = arith.maxsi %a, %b : index
      scf.reduce.return %r : index
    }
  }
  vector.print %sum : index
  vector.print %most : index

  scf.forall (%i, %j) = (1, 0) to (%c7, 2) step (4, 1) {
    %k = arith.subi %i, %j : index
    %q = arith.ceildivsi %k, %c3 : index
    %less = arith.cmpi slt, %q, %c1 : index
    vector.print %q : index
    vector.print %less : i1
  }
  return
}
