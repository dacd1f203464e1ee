"""What tests use to run a service and check its answers."""

from benchmarks.harness.service import ADMIN_KEY, COMMAND, Client, Server, environment, eventually, ok, scope

__all__ = ["ADMIN_KEY", "COMMAND", "Client", "Server", "environment", "eventually", "ok", "refused", "scope"]


def refused(response, status, code):
    """Checks the error envelope, and returns its message."""
    error = response.json()
    assert (response.status_code, error.get("code")) == (status, code), response.text
    assert isinstance(error["message"], str) and isinstance(error["retryable"], bool)
    return error["message"]
