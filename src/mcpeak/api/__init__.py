"""One function for each command. Front ends call these, and judge nothing themselves."""
