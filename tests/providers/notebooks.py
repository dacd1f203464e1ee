"""A kind of tool that the service knows nothing of: notebooks at `office/desk/notebooks/<name>/<tool>`."""

from app.core.errors import BridgeError
from app.runtime.descriptions import Description
from app.runtime.places import Node, Target
from app.runtime.provider import Provider

KIND = "notebook"
# Each tool's summary, effect and one text argument.
TOOLS = {
    "recite": ("Recite the jottings in the {} notebook", "read", None),
    "jot": ("Jot something down in the {} notebook", "write", "text"),
    "clip": ("Paste another tool's answer into the {} notebook", "write", "tool"),
    "shred": ("Shred the {} notebook", "destructive", None),
}


class Notebooks(Provider):
    path = "office/desk/notebooks"

    def __init__(self, *names):
        self.jottings = {name: [] for name in names}

    async def find(self, principal, segments):
        match segments:
            case ():
                return Node(path=self.path, description="Notebooks.")
            case (name,) if name in self.jottings:
                return Node(path=f"{self.path}/{name}", kind=KIND, description=f"The {name} notebook.")
            case (name, tool) if name in self.jottings and tool in TOOLS:
                summary, effect, _ = TOOLS[tool]
                return Target(path=f"{self.path}/{name}/{tool}", kind=KIND, summary=summary.format(name), effect=effect)
        return None

    async def children(self, principal, node):
        return [] if node.kind == KIND else [await self.find(principal, (name,)) for name in self.jottings]

    async def tools(self, principal, node):
        name = node.path.rpartition("/")[2]
        return [await self.find(principal, (name, tool)) for tool in TOOLS] if node.kind == KIND else []

    async def describe(self, tool):
        names = list(filter(None, [TOOLS[tool.name][2]]))
        properties = {name: {"type": "string"} for name in names}
        schema = {"type": "object", "properties": properties, "required": names, "additionalProperties": False}
        return Description(tool.summary, schema)

    async def call(self, call, tool, validated):
        jottings = self.jottings[tool.path.split("/")[-2]]
        if tool.name == "jot":
            jottings.append(validated["text"])
        elif tool.name == "clip":
            jottings.append(await call.call_tool(validated["tool"], {}))
        elif tool.name == "shred":
            if not jottings:
                raise BridgeError("conflict", "There is nothing to shred.", reason="empty_notebook")
            jottings.clear()
        return {"jottings": jottings}
