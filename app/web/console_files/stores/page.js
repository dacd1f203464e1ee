// The contexts and skillhubs that the key can see, and what the unmounted ones left.

import { href } from "../core/address.js";
import { NotFound, get, listAll, mountedAtTop, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { number, size } from "../core/format.js";
import { can, listIfAllowed } from "../core/session.js";
import { button, field, input, select, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { formDialog } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { table } from "../parts/lists.js";
import { loadManaged, managedBadge } from "../parts/managed.js";
import { badge, empty, pageHead } from "../parts/widgets.js";
import { contextPage } from "./context.js";
import { hubPage } from "./hub.js";
import { openNode } from "./node.js";

const KINDS = { context: "Context", skillhub: "Skillhub" };
const ABOUT = "A context is where agents keep notes and files. A skillhub serves Agent Skills.";

export async function storesPage(route) {
  if (route.path.length === 1) return overview(route);
  const node = await openNode(route.path.slice(1).join("/"));
  if (!KINDS[node.kind]) throw new NotFound();
  return (node.kind === "context" ? contextPage : hubPage)(node, route);
}

/** Through the tree, which any key can read. */
async function storeNodes() {
  const tops = await mountedAtTop();
  const trees = tops.map((top) => (top.kind === "directory" ? get(`/${top.path}/~tree`, { depth: 8 }) : top));
  const flat = (node) => [node, ...((node.kind === "directory" && node.children) || []).flatMap(flat)];
  return (await Promise.all(trees)).flatMap(flat).filter(({ kind }) => KINDS[kind]);
}

async function overview(route) {
  const [nodes, uses] = await Promise.all([storeNodes(), listIfAllowed("store")]);
  const fileOf = await loadManaged();
  const useOf = ({ path, kind }) => uses.find((use) => use.mounted && use.path === path && use.kind === kind);
  const rows = [...nodes.map((node) => ({ ...node, ...useOf(node) })), ...uses.filter(({ mounted }) => !mounted)];

  async function unmount({ path }) {
    if (!(await confirmed(`Unmount ${path}?`, "Unmount", "What it holds stays, and is back if it is mounted again.")))
      return;
    await post("/system/registry/delete", { path }).finally(route.reload);
    toast("Unmounted");
  }
  async function purge({ path, kind }) {
    if (!(await confirmed(`Delete all that ${path} left?`, "Delete", "This cannot be undone."))) return;
    await post("/system/store/delete", { path, kind }).finally(route.reload);
    toast("Deleted");
  }
  const cells = (row) => [
    row.mounted === false
      ? h("p.details", {}, h("span.name", {}, row.path), badge("Unmounted", "warn"))
      : [
          h("a.name", { href: href(`stores/${row.path}`) }, row.path),
          h("p.hint", {}, row.description),
          managedBadge(fileOf("mount", row.path)),
        ],
    KINDS[row.kind],
    row.entries && `${number(row.entries)} · ${size(row.bytes)}`,
    h(
      "div.actions.end",
      {},
      row.mounted === false
        ? can("store/delete") && button("Delete", () => purge(row), "small danger")
        : can("registry/delete") && button("Unmount", () => unmount(row), "small danger"),
    ),
  ];
  const add = can("registry/write") && button([icon("plus"), "New store"], () => askForStore(route), "primary");
  return [
    pageHead({ title: "Stores", details: ABOUT, actions: add }),
    rows.length
      ? table(["Path", "Kind", "In the database", ""], rows, cells)
      : empty("No stores", add ? "A new one needs only a path." : "An admin can mount one, and let this key read it."),
  ];
}

function askForStore(route) {
  const kind = select(Object.entries(KINDS));
  const path = input({ name: "path", required: true, placeholder: "team/notes" });
  const description = input({ name: "description", required: true, maxlength: 2000 });
  const [endpoint, bucket, authRef, region, prefix] = ["endpoint", "bucket", "authRef", "region", "prefix"].map(
    (name) => input({ name, required: !["region", "prefix"].includes(name) }),
  );
  const inBucket = h(
    "fieldset.stack",
    { hidden: true, disabled: true },
    field("Endpoint", endpoint, "Such as `https://s3.eu-west-1.amazonaws.com`."),
    field("Bucket", bucket),
    field("Secret", authRef, "The name of one that holds `accessKeyId` and `secretAccessKey` as JSON."),
    field("Region", region, "By default `us-east-1`."),
    field("Prefix", prefix, "A folder of the bucket."),
  );
  const places = [
    ["storage", "This service's database"],
    ["s3", "An S3 bucket"],
  ];
  const provider = select(places, { onchange: () => (inBucket.hidden = inBucket.disabled = provider.value !== "s3") });
  const readOnly = h("input", { type: "checkbox" });

  async function mount() {
    const config = { kind: kind.value, provider: provider.value, readOnly: readOnly.checked };
    if (provider.value === "s3") {
      const given = [endpoint, bucket, region, prefix].map(({ name, value }) => [name, value.trim()]);
      config.providerConfig = Object.fromEntries(given.filter(([, value]) => value));
      config.authRef = authRef.value.trim();
    }
    const at = path.value
      .trim()
      .replace(/^\/+|\/+$/g, "")
      .toLowerCase();
    // Registering would replace it without a word.
    if ((await listAll("/system/registry/list", { prefix: at })).some((node) => node.path === at)) {
      throw new Error(`Something is mounted at \`${at}\` already. Choose another path.`);
    }
    await post("/system/registry/write", { path: at, kind: kind.value, description: description.value, config });
    route.go(href(`stores/${at}`));
  }
  formDialog(
    "New store",
    "Mount",
    mount,
    field("Kind", kind),
    field("Path", path),
    field("What it holds", description, "Agents find it by these words."),
    field("Kept in", provider),
    inBucket,
    field("Read-only", readOnly),
  );
}
