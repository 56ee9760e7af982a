"""Does a model pick the right tool? No tool is ever called here."""
