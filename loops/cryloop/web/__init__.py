"""What the local pages share: the token that guards them, and the socket that serves them."""
