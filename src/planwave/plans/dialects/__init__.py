"""One module for each other tool's plan format, and the choice among them."""
