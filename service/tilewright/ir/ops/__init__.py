"""Views and builders of particular kinds of op."""
