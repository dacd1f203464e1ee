from xml.etree.ElementTree import fromstring

import pytest

from tests.upstream.request.calls import refusal, with_body


def written(schema, value, **others):
    schemas = {"Tree": schema, **others}
    return with_body("application/xml", {"$ref": "#/components/schemas/Tree"}, value, schemas=schemas).body.decode()


def array(xml=None, item=None):
    return {"type": "array", "xml": xml or {}, "items": {"xml": item or {}}}


@pytest.mark.parametrize(
    ("schema", "value", "xml"),
    [
        ({}, True, "<Tree><v>true</v></Tree>"),
        ({"xml": {"name": "age"}}, 3.0, "<Tree><age>3</age></Tree>"),
        ({"xml": {"attribute": True}}, 3, '<Tree v="3"></Tree>'),
        ({"xml": {"nodeType": "attribute"}}, None, "<Tree></Tree>"),
        ({"xml": {"prefix": "p", "namespace": "urn:p"}}, 1, '<Tree><p:v xmlns:p="urn:p">1</p:v></Tree>'),
        ({"xml": {"namespace": "urn:p"}}, 1, '<Tree><v xmlns="urn:p">1</v></Tree>'),
        ({"xml": {"prefix": "p", "namespace": "urn:p", "attribute": True}}, 1, '<Tree xmlns:p="urn:p" p:v="1"></Tree>'),
        (array({"name": "ignored"}), [1, 2], "<Tree><v>1</v><v>2</v></Tree>"),
        (array(item={"name": "i"}), [1, 2], "<Tree><i>1</i><i>2</i></Tree>"),
        (array({"wrapped": True}), [1], "<Tree><v><v>1</v></v></Tree>"),
        (array({"wrapped": True, "name": "all"}), [1], "<Tree><all><all>1</all></all></Tree>"),
        (array({"nodeType": "element", "name": "all"}, {"name": "i"}), [1], "<Tree><all><i>1</i></all></Tree>"),
        ({"xml": {"nodeType": "text"}}, "a<b", "<Tree>a&lt;b</Tree>"),
        ({"xml": {"nodeType": "cdata"}}, "a<b", "<Tree><![CDATA[a<b]]></Tree>"),
        ({"xml": {"nodeType": "none"}}, {"a": 1}, "<Tree><a>1</a></Tree>"),
        ({"prefixItems": [{"xml": {"name": "a"}}, {"xml": {"nodeType": "text"}}]}, [1, 2], "<Tree><a>1</a>2</Tree>"),
    ],
)
def test_a_member_follows_its_hints(schema, value, xml):
    assert written({"properties": {"v": schema}}, {"v": value}) == xml


def test_members_follow_the_schemas_order_through_references():
    schema = {"xml": {"name": "tree"}, "allOf": [{"$ref": "#/components/schemas/Base"}, {"properties": {"b": {}}}]}
    base = {"xml": {"name": "base"}, "properties": {"a": {"xml": {"name": "first"}}}}
    assert written(schema, {"c": 3, "b": 2, "a": 1}, Base=base) == "<tree><first>1</first><b>2</b><c>3</c></tree>"


def test_a_root_array_is_wrapped():
    schema = {"type": "array", "items": {"$ref": "#/components/schemas/Leaf"}}
    assert written(schema, [{"a": 1}], Leaf={"type": "object"}) == "<Tree><Leaf><a>1</a></Leaf></Tree>"


def test_text_stays_text_in_every_kind_of_node():
    text = "</a> & \"'é ]]>\n\t"
    schema = {"properties": {"at": {"xml": {"attribute": True}}, "raw": {"xml": {"nodeType": "cdata"}}}}
    root = fromstring(written(schema, {"at": text, "raw": text, "element": text + "\r", "none": None}))
    assert (root.get("at"), root.text, root.findtext("element")) == (text, text, text + "\r")
    assert root.find("none").get("{http://www.w3.org/2001/XMLSchema-instance}nil") == "true"


def test_a_string_is_the_document_itself():
    assert written({"type": "object"}, "<a>é</a>") == "<a>é</a>"


def test_what_xml_cannot_hold_is_refused():
    assert "U+0000" in refusal(written, {}, {"a": "\x00"})
    for name in ("a><b", "1st", "", "a²"):
        assert "cannot be an XML name" in refusal(written, {}, {name: 1})
