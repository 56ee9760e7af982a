"""What users can set. Each field is declared once, here, and is then a command-line flag, a key
of mcpeak.toml, an entry in its schema and an argument of the Python API.
"""
