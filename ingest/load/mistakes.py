"""Names the cause when a file cannot be read: it is in another format, or pasting left something in it.

Text is only searched for these once reading it has failed, so they never refuse a sound document.
"""

import re

from ingest.rows import IngestError

_ACCEPTED = "Specbridge reads Swagger 2.0, OpenAPI 3.0 to 3.2 and Postman 2.0 or 2.1 collections."
_CONVERT = "Convert it to OpenAPI."
_UNPACK = "Unpack it, and upload the document or a ZIP."
_ORIGINAL = "Upload the JSON or YAML file that describes the API."

ODD_SPACES = "\xa0\u2002\u2003\u2007\u2009\u202f\u3000"
"""What editors and web pages put in place of a space. To JSON and YAML they are letters."""
_INVISIBLES = "\u200b\u200e\u200f\u2060\ufeff"

_FORMATS = {
    "gzip": f"The file is compressed with gzip. {_UNPACK}",
    "archive": f"The file is an archive other than ZIP. {_UNPACK}",
    "pdf": f"The file is a PDF. {_ORIGINAL}",
    "image": f"The file is an image. {_ORIGINAL}",
    "office": f"The file is a word processor's or a spreadsheet's. {_ORIGINAL}",
    "git_lfs": "The file is a Git LFS pointer. Run `git lfs pull`, and upload the file that takes its place.",
    "bruno": "This is a Bruno file. Export its collection as OpenAPI or in Postman's format.",
    "insomnia": f"This is an Insomnia export. {_CONVERT}",
    "har": f"This is a HAR recording. {_CONVERT}",
    "raml": f"This is a RAML document. {_CONVERT}",
    "api_blueprint": f"This is an API Blueprint document. {_CONVERT}",
    "xml": f"This is XML, such as WSDL or WADL. {_CONVERT}",
    "protobuf": f"This is a Protocol Buffers file. {_CONVERT}",
    "graphql": "This is a GraphQL schema.",
    "javascript": "This is JavaScript. Upload the object that it defines, written as JSON.",
    "request": "This is a written-out request, not a description of an API.",
    "asyncapi": "This is an AsyncAPI document, which describes messages rather than HTTP operations.",
    "swagger_1": "This is a Swagger 1.x document. Convert it to Swagger 2.0 or later.",
    "postman_1": "This is a Postman v1 collection. Export it again as Collection v2.1.",
    "postman_environment": "This is a Postman environment. Upload the collection that uses it.",
    "google_discovery": f"This is a Google Discovery document. {_CONVERT}",
}
_FIRST_BYTES = {
    "gzip": rb"\x1f\x8b",
    "archive": rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|(?s:.{257})ustar(\0|  \0)",
    "pdf": rb"%PDF-",
    "image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "office": rb"\xd0\xcf\x11\xe0|\{\\rtf",
}
_TELLING_LINES = {
    "git_lfs": r"\Aversion https://git-lfs",
    "bruno": r"^(meta|vars|get|post|put|patch|delete) \{\s*$",
    "raml": r"\A#%RAML",
    "api_blueprint": r"\AFORMAT: 1A",
    "xml": r"\A\s*<[?\w]",
    "protobuf": r'^syntax ?= ?"proto',
    "graphql": r"^(type (Query|Mutation)|schema) \{",
    "javascript": r"^(module\.exports ?=|export (default|const) |(const|let|var) \w+ ?=)",
    "request": r"^(curl |(GET|POST|PUT|PATCH|DELETE) (https?:|/|\{\{))",
}
_STRAYS = {
    "code_fence": (r"^ *(```|~~~)", "starts a Markdown code fence, or ends one. Keep only what is between the fences"),
    "merge_conflict": (r"^(<{7}|={7}|>{7})( |\r?$)", "marks a merge conflict. Resolve it"),
    "comment": (r"^[ \t]*(//|/\*)", "has a comment in a form that neither JSON nor YAML allows. Remove it"),
    "tab": (r"^ *\t", "is indented with a tab, where YAML needs spaces. Replace the tabs"),
    "no_break_space": (
        rf"^[ -]*[{ODD_SPACES}]|:[{ODD_SPACES}]",
        "has a no-break space, or another unusual one, where a plain space belongs. Replace them all",
    ),
    "invisible": (rf"^ *[{_INVISIBLES}]", "has an invisible character, such as a zero-width space. Remove it"),
    "reply_head": (r"^HTTP/[\d.]+ \d{3}", "starts the headers of an HTTP reply. Keep only the body below them"),
    "template": (r"^ *\{(\{-? |%)", "has a template's directive. Upload the file that the template makes"),
    "quotes": (r"^[ {]*[“”]", 'has curly or single quotes where JSON needs straight double ones ("). Replace them'),
}
_AT_JSON_ERROR = {
    **dict.fromkeys("/#", "comment"),
    **dict.fromkeys(ODD_SPACES, "no_break_space"),
    **dict.fromkeys(_INVISIBLES, "invisible"),
    **dict.fromkeys("“”‘’'", "quotes"),
}
_SEARCHED_LENGTH = 20_000


def other_format(name: str) -> IngestError:
    return IngestError(f"{_FORMATS[name]} {_ACCEPTED}", "unsupported_format", format=name)


def not_readable(what_it_is: str, reason: str, **details: str) -> IngestError:
    return IngestError(f"{what_it_is} {_ACCEPTED}", reason, **details)


def binary_format(content: bytes) -> IngestError | None:
    return next((other_format(name) for name, start in _FIRST_BYTES.items() if re.match(start, content)), None)


def text_format(text: str) -> IngestError | None:
    start = text[:_SEARCHED_LENGTH]
    return next((other_format(name) for name, line in _TELLING_LINES.items() if re.search(line, start, re.M)), None)


def json_stray(text: str, position: int) -> IngestError | None:
    """What is at the position where reading JSON stopped."""
    line, before, rest = text.count("\n", 0, position) + 1, text[:position].rstrip(), text[position:]
    # Python stops at the bracket, or from 3.13 on at the comma.
    if before.endswith(",") and rest.startswith(("}", "]")):
        line, rest = before.count("\n") + 1, "," + rest
    if re.match(r",\s*[}\]]", rest):
        message = f"Line {line} has a trailing comma, which JSON does not allow. Remove it."
        return IngestError(message, "broken_syntax", line=line, cause="trailing_comma")
    if not rest.strip():
        message = f"The JSON stops at line {line} with a bracket still open. It may have been cut short."
        return IngestError(message, "broken_syntax", line=line, cause="cut_short")
    if cause := _AT_JSON_ERROR.get(rest[:1]):
        return _stray(cause, line)
    return stray(text, range(line, line + 1), ("code_fence", "merge_conflict", "reply_head", "template"))


def yaml_stray(text: str, line: int) -> IngestError | None:
    """What is on the line where reading YAML stopped or just before, or else a fence around the document."""
    return stray(text, range(max(line - 2, 1), line + 1)) or _fence(text)


def misread(text: str) -> IngestError | None:
    """Why text that YAML accepts is no API description."""
    causes = ("comment", "no_break_space", "invisible", "quotes")
    return _fence(text) or text_format(text) or stray(text, range(1, 20), causes)


def stray(text: str, numbers: range, causes: tuple[str, ...] = tuple(_STRAYS)) -> IngestError | None:
    lines = text.split("\n", numbers.stop)[numbers.start - 1 : numbers.stop - 1]
    for number, line in enumerate(lines, numbers.start):
        for cause in causes:
            if re.search(_STRAYS[cause][0], line):
                return _stray(cause, number)
    return None


def _fence(text: str) -> IngestError | None:
    found = re.search(r"^(```|~~~)", text, re.MULTILINE)
    return _stray("code_fence", text.count("\n", 0, found.start()) + 1) if found else None


def _stray(cause: str, line: int) -> IngestError:
    return IngestError(f"Line {line} {_STRAYS[cause][1]}.", "broken_syntax", line=line, cause=cause)
