"""The ops of lighthouse."""
