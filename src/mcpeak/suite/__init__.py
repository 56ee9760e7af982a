"""Running suites, and reporting on them."""
