"""Our own device: it dials out to a service, and offers a private API there."""
