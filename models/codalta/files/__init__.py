"""Tables as people save them, and values as a pack stores them."""
