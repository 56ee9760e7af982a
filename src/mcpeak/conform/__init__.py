"""The specification, rule by rule."""
