// One round of all-pairs shortest paths. The strategy defines the op.
!Distances = memref<${N}x${N}xf32>

func.func @relax(%a: !Distances, %b: !Distances, %c: !Distances) {
  linalg.min_plus ins(%a, %b : !Distances, !Distances) outs(%c : !Distances)
  return
}
