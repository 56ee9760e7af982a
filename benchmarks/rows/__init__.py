"""One module for each kind of work, with a `run(bench)` that yields `Figure`s."""
