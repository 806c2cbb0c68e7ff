"""Small modules that the hub and the client share. The client may import all of them."""
