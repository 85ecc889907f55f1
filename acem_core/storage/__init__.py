"""Files that are whole or absent, and the cache built from them."""
