"""The OAuth server, and the pages by which a browser signs in and connects accounts."""
