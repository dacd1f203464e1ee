"""What ranking knows of English and of HTTP. None of it is particular to any API."""

import re
from collections.abc import Sequence

from app.search.text import stems

FUNCTION_WORDS = stems(
    "a an the this that these those some any each every all both either such its it their them they his her he she "
    "i me we us you your of to in on at by for from with into onto about as and or but also then than so if "
    "is are was were be been being am do does did has have had can could would should shall will may might must "
    "what which who whom whose when where why how there here please want need like just most more"
)

_VERBS = {
    "read": "get fetch retrieve read return show view find look see give tell obtain what which who when where",
    "list": "list search",
    "create": "create add make new submit post insert",
    "update": "update change edit modify replace patch",
    "delete": "delete remove erase destroy cancel",
}
ACTION_OF_VERB = {verb: action for action, verbs in _VERBS.items() for verb in stems(verbs)}
_ACTION_OF_METHOD = {"POST": "create", "PUT": "update", "PATCH": "update", "DELETE": "delete"}
_OPENING_WORDS = 4

QUESTION = re.compile(
    r"^\s*(?:wh(?:at|ich|o|ose|en|ere|y)|how(?! to| do I| can I)|is|are|was|were|do|does|did|has|have)\b", re.I
)

CALLER = re.compile(r"\b(?:(?:authenticated|current|(?:logged|signed)[ -]in) user|my|mine|our|(?<=[/@])me)\b", re.I)
"""Documents say "the authenticated user" or `/me` where requests say "my". All of them add the term `CALLER_TERM`."""
CALLER_TERM = "my"


def action_of_endpoint(method: str, path: str, summary: Sequence[str]) -> str:
    # POST is used for everything, so its summary knows best.
    stated = ACTION_OF_VERB.get(summary[0]) if summary and method == "POST" else None
    return stated or _ACTION_OF_METHOD.get(method, "read" if path.rstrip("/").endswith("}") else "list")


def actions_of_request(words: Sequence[str]) -> tuple[str, ...]:
    """What a request asks to have done, if its first words tell."""
    for word in words[:_OPENING_WORDS]:
        if action := ACTION_OF_VERB.get(word):
            return ("read", "list") if action == "read" else (action,)
    # "Archive a card" and "reply to a thread" ask for some change, whatever the verb.
    is_command = not FUNCTION_WORDS.issuperset(words[:1]) and not {"a", "an"}.isdisjoint(words[1:3])
    return ("create", "update") if is_command else ()
