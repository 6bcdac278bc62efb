"""Tile sizes for ops that are no products, which `auto` and the final lowerings share."""
