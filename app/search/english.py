"""What ranking knows of English and of HTTP. None of it is particular to any API."""

from app.search.text import stems

FUNCTION_WORDS = stems(
    "a an the this that these those some any each every all both either such its it their them they his her he she "
    "i me my we us our you your of to in on at by for from with into onto about as and or but also then than so if "
    "is are was were be been being am do does did has have had can could would should shall will may might must "
    "what which who whom whose when where why how there here please want need like just"
)

FIRST_PERSON = stems("my mine our")
CALLER = stems("me my authenticated current own")
"""How documents speak of the caller."""

_READ = frozenset({"GET", "QUERY"})
_VERBS = {
    _READ: "get list fetch retrieve read show view find search look see give tell obtain access download "
    "what which who when where",
    frozenset({"POST"}): "create add make submit send post insert register upload",
    frozenset({"PUT", "PATCH", "POST"}): "update change edit modify rename replace set patch",
    frozenset({"DELETE"}): "delete remove erase destroy",
}
METHODS_BY_VERB = {verb: methods for methods, verbs in _VERBS.items() for verb in stems(verbs)}
"""The methods that usually carry out a request that opens with this word."""
