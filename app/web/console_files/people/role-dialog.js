// Creates or changes a role: whom it matches, and their scopes.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { accessField, scopeFor } from "../keys/scopes.js";
import { field, iconButton, input, toast } from "../parts/controls.js";
import { formDialog, rowsEditor } from "../parts/forms.js";
import { withCode } from "../parts/widgets.js";

const MATCHING =
  "Different claims must all fit. Name a claim twice for either value. `*@example.com` fits any address there.";

/** `role` is null for a new one. */
export async function roleDialog(role, onSaved) {
  const name = input({ name: "name", required: true, maxlength: 100, value: role?.name, readonly: Boolean(role) });
  const description = input({ name: "description", value: role?.description });
  const match = matchEditor(role?.match ?? { groups: "" });
  const access = await accessField(role?.scopes ?? [{ ...scopeFor(""), effects: ["read"] }]);
  async function save() {
    const fields = { name: name.value.trim(), match: match.read(), scopes: access.read() };
    try {
      await post("/system/role/write", {
        ...fields,
        description: description.value.trim() || null,
        expect: role ?? {},
      });
      toast("Role saved");
    } catch (error) {
      if (role || error.reason !== "not_as_expected") throw error;
      throw new Error(`There is a role \`${fields.name}\` already. Choose another name, or edit that one.`);
    } finally {
      await onSaved();
    }
  }
  formDialog(
    role ? `Edit ${role.name}` : "New role",
    "Save role",
    save,
    field("Name", name),
    match.element,
    access.element,
    field("Description", description),
  );
}

function matchEditor(match) {
  const pairs = Object.entries(match).flatMap(([claim, wanted]) => [wanted].flat().map((value) => [claim, value]));
  const rows = rowsEditor("Claim", pairs, ["", ""], claimRow);
  const anyone = input({ type: "checkbox", checked: pairs.length === 0, onchange: show });
  const claims = h("fieldset.stack.tight", {}, rows.element, h("p.hint", {}, withCode(MATCHING)));
  function show() {
    claims.hidden = claims.disabled = anyone.checked;
  }
  function read() {
    if (anyone.checked) return {};
    const byClaim = [...Map.groupBy(rows.read(), ([claim]) => claim)];
    if (!byClaim.length) throw new Error("Add a claim, or tick that the role is for anyone.");
    const wanted = (same) => (same.length > 1 ? same.map(([, value]) => value) : same[0][1]);
    return Object.fromEntries(byClaim.map(([claim, same]) => [claim, wanted(same)]));
  }
  show();
  const forAnyone = field("Anyone who can sign in at the provider", anyone);
  return { element: h("fieldset.field", {}, h("legend", {}, "Matches"), claims, forAnyone), read };
}

function claimRow([claim, value], label, remove) {
  const name = input({ "aria-label": "Claim", class: "mono", required: true, value: claim, placeholder: "groups" });
  const wanted = input({ "aria-label": "Value", required: true, value: String(value), placeholder: "developers" });
  const remover = iconButton("close", "Remove this claim", remove);
  return {
    element: h("div.scope.claim", { role: "group", "aria-label": label }, name, wanted, remover),
    read: () => [name.value.trim(), wanted.value === String(value) ? value : wanted.value.trim()],
  };
}
