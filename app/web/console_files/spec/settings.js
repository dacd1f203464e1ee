// A spec's settings, and deleting it.

import { href } from "../core/address.js";
import { adminPath, configure, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { button, field, input, submit, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { form } from "../parts/forms.js";
import { list } from "../parts/lists.js";
import { card, notice, withCode } from "../parts/widgets.js";
import { credentialProblems } from "./credentials.js";

export function settingsTab({ spec, collection, route }) {
  return h(
    "div.narrow.stack",
    {},
    credentialProblems(spec).length > 0 &&
      notice(
        "warn",
        "With these settings, calls may fail for want of a credential. ",
        h("a", { href: href(route.path.join("/"), { tab: "credentials" }) }, "See why"),
      ),
    settingsForm(spec, route),
    destinations(spec),
    deletion(spec, collection, route),
  );
}

function settingsForm(spec, route) {
  const { settings, domain } = spec;
  const controls = {
    baseUrl: input({ type: "url", value: settings.baseUrl, placeholder: "The document's own server" }),
    mock: input({ type: "checkbox", checked: settings.mock }),
    llmTitle: input({ value: settings.llmTitle, maxlength: 200, placeholder: "The document's own title" }),
    instructions: h("textarea", { value: settings.instructions, maxlength: 4000, rows: 4 }),
    disabled: input({ type: "checkbox", checked: settings.disabled }),
  };

  /** `after` runs only if the service accepts the settings. */
  async function save(after) {
    // Only what the user changed, so that another admin's change to the rest survives.
    const patch = Object.entries(controls)
      .map(([name, control]) => [name, (control.type === "checkbox" ? control.checked : control.value.trim()) || null])
      .filter(([name, value]) => value !== (settings[name] || null));
    await configure(adminPath(domain), Object.fromEntries(patch));
    await after?.();
    toast("Settings saved");
    await route.reload();
  }

  const setting = (name, label, hint) => [
    field(label, Object.assign(controls[name], { id: `setting-${name}` }), hint),
    overrides(spec, name, label, save),
  ];
  return card(
    `Settings of ${domain}`,
    form(
      save,
      setting("baseUrl", "Base URL", "Calls go here, in place of the document's server and base path."),
      setting("mock", "Mock mode", "Answer from the document's examples and schemas. Nothing is sent."),
      setting("llmTitle", "Title", "The name that agents see."),
      setting("instructions", "Instructions", "Agents read this with each of the spec's tools."),
      setting("disabled", "Disabled", "Hide its tools from every key, and keep its documents."),
      h("div.actions", {}, submit("Save settings")),
    ),
  );
}

/** A collection's own value wins over the spec's. Each is named where it would otherwise surprise. */
function overrides({ domain, collections }, name, label, save) {
  const drop = (slug) => save(() => configure(adminPath(domain, slug), { [name]: null }));
  return collections
    .filter(({ settings }) => name in settings)
    .map(({ slug, settings }) =>
      notice(
        "warn",
        h(
          "p",
          {},
          "The collection ",
          h("code", {}, slug),
          ` has its own “${label}”, which wins: `,
          h("code", {}, String(settings[name])),
        ),
        button("Save, and use the spec's", () => drop(slug), "small"),
      ),
    );
}

function destinations({ settings, collections }) {
  function destination({ settings: own, document }) {
    if (own.mock ?? settings.mock) return ["Nowhere", "mock mode is on"];
    if (own.baseUrl) return [own.baseUrl, "the collection's own base URL"];
    if (settings.baseUrl) return [settings.baseUrl, "the spec's base URL"];
    const isMapped = own.servers || settings.servers;
    if (document.servers.length)
      return [document.servers[0], `the document's server${isMapped ? ", before the `servers` setting maps it" : ""}`];
    return ["No server", "the document names none, so set a base URL"];
  }
  return card(
    "Where calls go",
    list(collections, (collection) => {
      const [where, why] = destination(collection);
      return h(
        "div.row",
        {},
        h("div", {}, h("p.mono", {}, where), h("p.hint", {}, withCode(`\`${collection.slug}\`: ${why}`))),
      );
    }),
  );
}

function deletion({ domain, collections }, collection, route) {
  const remover = (label, segments, loss, next) =>
    button(
      label,
      async () => {
        const name = segments.join("/");
        if (!(await confirmed(`Delete ${name}?`, "Delete", `This removes ${loss}. It cannot be undone.`))) return;
        await request("DELETE", adminPath(...segments));
        toast(`Deleted \`${name}\``);
        route.go(href(next));
      },
      "danger",
    );
  return card(
    "Delete",
    h("p.hint", {}, "Agents lose these tools at once. Stored secrets and keys stay."),
    h(
      "div.actions",
      {},
      collection &&
        collections.length > 1 &&
        remover(
          "Delete this collection",
          [domain, collection.slug],
          "its tools and all its revisions",
          `apis/${domain}`,
        ),
      remover(
        "Delete this spec",
        [domain],
        `its settings and ${count(collections.length, "collection")}, with all revisions`,
        "",
      ),
    ),
  );
}
