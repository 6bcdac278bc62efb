"""Vector loads and stores."""
