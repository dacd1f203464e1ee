"""Turns API descriptions into catalog rows. Every dialect ends here, and nothing here touches the network."""
