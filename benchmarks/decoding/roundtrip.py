"""Arguments to a request and back again, for every operation of a document."""

from collections.abc import Iterator
from itertools import islice
from urllib.parse import urlsplit

from msgspec import Struct

from app.core.errors import BridgeError
from app.schemas.check.arguments import ArgumentChecker
from app.schemas.views.inputs import input_schema
from app.upstream.request import build_request
from app.upstream.request.media import kind_of
from benchmarks.decoding.generator import Generator
from benchmarks.decoding.limits import BRACKETS, UNDECLARED, body_limit, member_limit, parameter_limit
from benchmarks.decoding.oracle import Oracle, Undeclared, Undecodable, in_brackets, same
from ingest.common.findings import Findings
from ingest.load.document import load
from ingest.load.upload import Upload
from ingest.pipeline import read_document
from ingest.rows import Limits

BASE_URL = "http://api.test"
ATTEMPTS_PER_CALL = 30
EMPTY = ("", [], {}, [""], None)
SAME, UNEXPLAINED, NO_CALL = "same", "unexplained", "no valid call was generated"


class Outcome(Struct):
    endpoint: str
    verdict: str
    """SAME, UNEXPLAINED, NO_CALL, or the limit that explains the first difference."""
    values: int = 0
    same_values: int = 0
    detail: str = ""


def round_trips(source, calls) -> Iterator[Outcome]:
    document = read_document(source)
    oracle = Oracle(load(Upload.of(source, Limits()), Findings())[0])
    for operation in document.operations:
        trip = Trip(operation, document.schemas, oracle)
        outcomes = [trip.judge(arguments) for arguments in islice(trip.calls(calls * ATTEMPTS_PER_CALL), calls)]
        yield from outcomes or [Outcome(trip.endpoint, NO_CALL)]


class Trip:
    def __init__(self, operation, schemas, oracle):
        self.endpoint = f"{operation.method} {operation.path}"
        self._operation, self._schemas, self._oracle = operation, schemas, oracle

    def calls(self, attempts):
        generator = Generator(input_schema(self._operation, self._schemas), self.endpoint)
        checker = ArgumentChecker(self._operation, self._schemas)
        in_path = [parameter.argument for parameter in self._operation.parameters if parameter.location == "path"]
        for _ in range(attempts):
            try:
                arguments = checker.check(generator.arguments())
            except BridgeError:
                continue
            if not any(arguments[name] in EMPTY for name in in_path):
                yield arguments

    def judge(self, arguments):
        """Each value is compared on its own, so that one that is explained cannot hide one that is not."""
        try:
            request = build_request(self._operation, self._schemas, BASE_URL, arguments)
        except BridgeError as error:
            return Outcome(self.endpoint, UNEXPLAINED, detail=f"refused: {error}")
        results = [
            self._parameter(parameter, arguments[parameter.argument], request)
            for parameter in self._operation.parameters
            if parameter.argument in arguments
        ]
        if "body" in arguments:
            results += self._body(arguments["body"], request)
        differences = sorted((result for result in results if result[0] != SAME), key=lambda r: r[0] != UNEXPLAINED)
        verdict, detail = differences[0] if differences else (SAME, "")
        return Outcome(self.endpoint, verdict, len(results), len(results) - len(differences), detail)

    def _parameter(self, parameter, value, request):
        limit = parameter_limit(parameter, value, self._schemas)
        if limit == BRACKETS and not in_brackets(parameter.name, value, urlsplit(request.url).query):
            limit = None
        return _compare(parameter.argument, value, limit, self._oracle.parameter, self._operation, parameter, request)

    def _body(self, value, request):
        body = self._operation.body
        if kind_of(body.media_type) in ("form", "multipart") and isinstance(value, dict):
            return [self._member(name, member, request) for name, member in value.items()]
        return [_compare("body", value, body_limit(body, value), self._oracle.body, self._operation, request)]

    def _member(self, name, value, request):
        limit = member_limit(self._operation.body, name, value, self._schemas)
        if limit == BRACKETS and not in_brackets(name, value, request.body.decode()):
            limit = None
        return _compare(f"body.{name}", value, limit, self._oracle.member, self._operation, name, request)


def _compare(name, sent, limit, decode, *arguments):
    try:
        decoded = decode(*arguments)
    except Undeclared:
        return UNDECLARED, name
    except Undecodable as error:
        decoded = error
    if same(sent, decoded):
        return SAME, ""
    return limit or UNEXPLAINED, f"{name}: sent {sent!r:.200}, decoded {decoded!r:.300}"
