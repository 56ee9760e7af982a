"""Language models and tokens."""
