"""Builds the request for a call. Nothing here touches the network."""

from app.upstream.request.build import build_request

__all__ = ["build_request"]
