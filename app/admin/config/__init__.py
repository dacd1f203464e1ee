"""The configuration file: reading it, making the service match it, and printing one."""
