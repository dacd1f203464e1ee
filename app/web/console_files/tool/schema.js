// Reading a self-contained JSON Schema, for the tree and for the form.

import { typeOf } from "../core/json.js";

/** Where the service cut a schema, this keyword has the `part` that `inspect` reads it by. */
export const MORE = "x-more";

/**
 * One level of a schema, with its `$ref` and `allOf` merged in. It gains `named`, the definition that it came from,
 * `variants` for a real choice, and `nullable`. Nested schemas are left alone, so a cycle costs nothing until opened.
 */
export function flatten(schema, root, seen = new Set()) {
  if (typeOf(schema) !== "object" || seen.has(schema)) return {};
  seen.add(schema);
  const { $ref, allOf = [], oneOf, anyOf, ...own } = schema;
  const parts = [...allOf];
  if ($ref) {
    const path = $ref.split("/").slice(1).map(unescaped);
    parts.unshift(path.reduce((node, name) => node?.[name], root));
    own.named = path.at(-1);
  }
  const members = oneOf ?? anyOf ?? [];
  const variants = members.filter((member) => member.type !== "null");
  if (variants.length < members.length) own.nullable = true;
  if (variants.length === 1) parts.push(variants[0]);
  else if (variants.length) own.variants = variants;
  return [...parts.map((part) => flatten(part, root, seen)), own].reduce(merged, {});
}

const unescaped = (segment) => decodeURIComponent(segment).replaceAll("~1", "/").replaceAll("~0", "~");

function merged(base, more) {
  const result = { ...base, ...more, required: [...(base.required ?? []), ...(more.required ?? [])] };
  if (base.properties && more.properties) {
    const narrowed = Object.entries(more.properties).map(([name, schema]) => [
      name,
      Object.hasOwn(base.properties, name) ? { allOf: [base.properties[name], schema] } : schema,
    ]);
    result.properties = { ...base.properties, ...Object.fromEntries(narrowed) };
  }
  return result;
}

/** The types that it allows, other than null. None means any. */
export function typesOf(flat) {
  if (flat.type) return [flat.type].flat().filter((type) => type !== "null");
  if (flat.properties) return ["object"];
  return flat.items ? ["array"] : [...new Set(choicesOf(flat)?.map(typeOf))];
}

export const choicesOf = (flat) => ("const" in flat ? [flat.const] : flat.enum);
export const isFile = (flat) => flat.contentEncoding === "base64" && flat.format === "binary";

/** `[name, schema, isRequired]` for each property, the required ones first. */
export const propertiesOf = (flat) =>
  Object.entries(flat.properties ?? {})
    .map(([name, schema]) => [name, schema, flat.required.includes(name)])
    .sort((a, b) => b[2] - a[2]);

/** Such as `string`, `Order[]` or `string | Customer`. */
export function typeLabel(flat, root, depth = 0) {
  const inner = (schema) => (depth < 2 ? typeLabel(flatten(schema, root), root, depth + 1) : "…");
  const types = typesOf(flat);
  if (isFile(flat)) return "file";
  if (flat.variants && !flat.properties) {
    const labels = [...new Set(flat.variants.map(inner))];
    return labels.length > 3 ? `one of ${flat.variants.length}` : labels.join(" | ");
  }
  if (types.join() === "array" && flat.items) {
    const item = inner(flat.items);
    return item.includes(" ") ? `(${item})[]` : `${item}[]`;
  }
  if (types.join() === "object") return flat.named ?? "object";
  return types.join(" | ") || (flat.type ? "null" : "any");
}

/** For each variant of a choice, what tells it from the others. */
export function variantLabels(options, root) {
  const constant = (flat) => (choicesOf(flat)?.length === 1 ? JSON.stringify(choicesOf(flat)[0]) : undefined);
  const constants = (flat) =>
    propertiesOf(flat)
      .map(([name, schema]) => [name, constant(flatten(schema, root))])
      .filter(([, value]) => value)
      .map((pair) => pair.join(" "));
  const names = (flat) => propertiesOf(flat).map(([name]) => name);
  /** What a variant has that not all of them have. */
  function apart(listOf) {
    const lists = options.map(listOf);
    return (_, at) => lists[at].filter((each) => !lists.every((list) => list.includes(each))).slice(0, 3);
  }
  const plain = options.map((flat) => flat.title ?? constant(flat) ?? typeLabel(flat, root));
  const isShared = (labels, at) => labels.filter((label) => label === labels[at]).length > 1;
  const traits = [constants, (flat) => flat.required, names, (flat) => [flat.format].filter(Boolean)].map(apart);
  const labels = options.map((flat, at) => {
    const own = isShared(plain, at) && traits.map((trait) => trait(flat, at)).find((found) => found.length);
    return own ? `${plain[at]} with ${own.join(", ")}` : plain[at];
  });
  return labels.map((label, at) => (isShared(labels, at) ? `${label} (${at + 1})` : label));
}
