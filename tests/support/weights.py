"""A small program whose weights are in a file of their own."""

import hashlib

import numpy as np

from tilewright.frontends.weights import save

PROGRAM = """func.func @scale(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %w = arith.constant dense_resource<layer.weight> : tensor<4x8xf32>
  %y = linalg.mul ins(%x, %w : tensor<4x8xf32>, tensor<4x8xf32>)
      outs(%x : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}
"""


def weights_file(folder, name="layer.weight", first=0):
    path = folder / "weights.safetensors"
    save({name: np.arange(first, first + 32, dtype=np.float32).reshape(4, 8)}, path)
    return path


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def put(client, content, **options):
    """Uploads it, and returns how a request names it."""
    response = client.put(f"/v1/blobs/{sha256(content)}", content=content, **options)
    assert response.is_success, response.text
    return response.json()["blob"]
