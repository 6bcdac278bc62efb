func.func @main() {
  %index = arith.constant -1 : index
  vector.print %index : index
  %true = arith.constant true
  vector.print %true : i1
  %nan = arith.constant 0xFFC00000 : f32
  vector.print %nan : f32
  %infinity = arith.constant 0x7FF0000000000000 : f64
  vector.print %infinity : f64
  %long = arith.constant 1234567.5 : f64
  vector.print %long : f64
  %half = arith.constant 0.1 : f16
  vector.print %half : f16
  vector.print str "100% {} text"
  vector.print %true : i1 punctuation <comma>
  vector.print punctuation <open>
  vector.print punctuation <close>
  %bytes = arith.constant dense<[[-3, 4], [5, 127]]> : vector<2x2xi8>
  vector.print %bytes : vector<2x2xi8>
  %alone = arith.constant dense<2.5> : vector<f32>
  vector.print %alone : vector<f32>
  return
}
