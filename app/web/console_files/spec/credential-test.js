// Tests a credential with one call that only reads.

import { adminPath, get, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { field, select, submit } from "../parts/controls.js";
import { openDialog } from "../parts/dialogs.js";
import { form } from "../parts/forms.js";
import { notice } from "../parts/widgets.js";
import { replyView } from "../tool/reply.js";
import { expecting } from "../tool/try.js";
import { inForce } from "./level.js";

const MOST_COLLECTIONS = 5;
const IN_MOCK_MODE = "Mock mode is on, so no call would reach the API. Turn it off under Settings to test this.";
const NO_PROBE = "You can make no read that sends this credential and needs no argument. Try a tool on its page.";
const DOUBT = " The document does not say that this call needs a credential, so it may pass with a wrong one too.";

export async function testDialog({ spec, name, users }) {
  const real = users.filter((collection) => !inForce(spec, collection, "mock")).slice(0, MOST_COLLECTIONS);
  const probesOf = async ({ slug }) =>
    (await get(`${adminPath(spec.domain, slug)}/probes`, { credential: name })).probes.map((each) => ({
      ...each,
      slug,
    }));
  const probes = (await Promise.all(real.map(probesOf))).flat();
  if (!probes.length)
    return openDialog(`Test ${name}`, notice("info", users.length && !real.length ? IN_MOCK_MODE : NO_PROBE));

  const label = ({ slug, endpoint, baseUrl }) => `${real.length > 1 ? `${slug}: ` : ""}${endpoint} at ${baseUrl}`;
  const choice = select(probes.map((probe, at) => [at, label(probe)]));
  const outcome = h("div.stack.tight", { role: "region", "aria-label": "Result", "aria-live": "polite" });
  async function test() {
    const probe = probes[choice.value];
    const started = performance.now();
    fill(outcome);
    const response = await send("POST", probe.toolPath, { body: { "~expect": expecting({ ...probe, mock: false }) } });
    const verdict =
      response.ok && notice(probe.protected ? "good" : "warn", `The API accepted it.${probe.protected ? "" : DOUBT}`);
    fill(outcome, verdict, await replyView({ name }, response, performance.now() - started));
  }
  const hint = "A real call, which only reads.";
  openDialog(
    `Test ${name}`,
    form(test, field("Call", choice, hint), h("div.actions.end", {}, submit("Send"))),
    outcome,
  );
}
