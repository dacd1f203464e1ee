"""Devices: their sockets, the way to them from any replica, and their Mailboxes."""
