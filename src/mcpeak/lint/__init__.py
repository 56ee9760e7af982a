"""Static checks of what a server tells a model."""
