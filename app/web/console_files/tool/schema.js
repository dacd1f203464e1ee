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

/** What tells one variant of a choice from the others. */
export function variantLabel(flat, root) {
  const choices = choicesOf(flat);
  return flat.title ?? (choices?.length === 1 ? JSON.stringify(choices[0]) : typeLabel(flat, root));
}
