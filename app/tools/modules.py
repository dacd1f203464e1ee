"""Every builtin node of the tree."""

# Importing these declares the catalog's tools.
from app.tools import calling, discovery, endpoints, files, responses, scripts, searching  # noqa: F401
from app.tools.accounts import account
from app.tools.approvals import approval
from app.tools.audit import audit_module
from app.tools.builtin import catalog
from app.tools.devices import device, operation
from app.tools.federation import federation_module
from app.tools.grants import grant
from app.tools.info import status
from app.tools.keys import sk
from app.tools.notes import annotation
from app.tools.people import person, role
from app.tools.plugins import plugin_module
from app.tools.registry import registry_module
from app.tools.secrets import secret
from app.tools.stores import store_module
from app.tools.tool_sets import toolset

MODULES = {
    module.path: module
    for module in (
        catalog,
        account,
        annotation,
        approval,
        audit_module,
        device,
        federation_module,
        grant,
        operation,
        person,
        plugin_module,
        registry_module,
        role,
        secret,
        sk,
        status,
        store_module,
        toolset,
    )
}
CATALOG_TOOLS = catalog.tools
