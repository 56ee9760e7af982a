"""The parts of `api.explore`. All text in what they hand out is masked and inert."""
