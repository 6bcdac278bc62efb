"""Small requests for tests of the service."""

from pathlib import Path

MATMUL_FILE = Path(__file__).parents[2] / "examples/kernels/matmul.mlir"
TILED = "steps:\n  - tile: {match: linalg.matmul, sizes: [2, 4]}\n"
TRANSFORM = {"ir": MATMUL_FILE.read_text(), "params": {"M": 4, "K": 3, "N": 8}, "strategy": TILED}
COMPILE = TRANSFORM | {"benchmark": {"seconds": 0.01}}

ENDLESS = {
    "strategy": "steps: []",
    "ir": """
        func.func @main() {
          %true = arith.constant true
          scf.while : () -> () {
            scf.condition(%true)
          } do {
            scf.yield
          }
          return
        }
    """,
}
