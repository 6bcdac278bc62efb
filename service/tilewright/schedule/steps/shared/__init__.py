"""What several steps use. No step's own pattern is here."""
