"""Every builtin node of the tree."""

# Importing these declares the catalog's tools.
from app.tools import calling, discovery, endpoints, files, responses, scripts, searching  # noqa: F401
from app.tools.accounts import account
from app.tools.approvals import approval
from app.tools.audit import audit_module
from app.tools.builtin import catalog
from app.tools.grants import grant
from app.tools.info import status
from app.tools.keys import sk
from app.tools.people import person, role
from app.tools.secrets import secret

MODULES = {
    module.path: module
    for module in (catalog, account, approval, audit_module, grant, person, role, secret, sk, status)
}
CATALOG_TOOLS = catalog.tools
