// Every page, by the first segment of its address. Those with a label are in the top bar, and those with `inMenu` in
// its menu. One that `isFocused` is shown without the bar.

import { can, me } from "../core/session.js";
import { keysPage } from "../keys/page.js";
import { openTabs } from "../mounts/list.js";
import { mountsPage } from "../mounts/page.js";
import { accountsPage } from "../people/accounts.js";
import { approvalsPage } from "../people/approvals.js";
import { clientsPage } from "../people/clients.js";
import { connectPage } from "../people/connect.js";
import { consentPage } from "../people/consent.js";
import { managesPeople, peoplePage } from "../people/roles.js";
import { specPage } from "../spec/page.js";
import { storesPage } from "../stores/page.js";
import { toolPage } from "../tool/page.js";
import { toolSetsPage } from "../toolsets/page.js";
import { uploadPage } from "../upload/page.js";
import { activityPage } from "./activity.js";
import { catalogPage } from "./catalog.js";
import { devicesPage, operationsPage } from "./devices.js";
import { filesPage } from "./files.js";
import { notesPage } from "./notes.js";
import { searchPage } from "./search.js";
import { secretsPage } from "./secrets.js";

const PAGES_BY_DEPTH = [catalogPage, catalogPage, specPage, specPage, specPage, toolPage];

const SECTIONS = [
  { name: "apis", label: "APIs", page: (route) => PAGES_BY_DEPTH[route.path.length]?.(route) },
  // Anyone can be led to a mounted tool by search, so only its place in the bar takes a right.
  { name: "mounts", label: "Mounts", page: mountsPage, isInBar: () => openTabs().length > 0 },
  { name: "devices", label: "Devices", page: devicesPage, isOpen: () => can("device/list") },
  { name: "search", page: searchPage },
  { name: "upload", page: uploadPage, isOpen: () => me.admin.includes("write") },
  { name: "keys", label: "Keys", page: keysPage, isOpen: () => can("sk/list") },
  { name: "people", label: "People", page: peoplePage, isOpen: managesPeople },
  { name: "secrets", label: "Secrets", page: secretsPage, isOpen: () => can("secret/list") },
  { name: "stores", label: "Stores", page: storesPage },
  { name: "files", label: "Files", page: filesPage },
  { name: "activity", label: "Activity", page: activityPage, isOpen: () => can("audit/list") && can("audit/summary") },
  { name: "approvals", page: approvalsPage },
  { name: "accounts", inMenu: "My accounts", page: accountsPage },
  { name: "clients", inMenu: "Connected clients", page: clientsPage },
  { name: "operations", inMenu: "Queued calls", page: operationsPage },
  { name: "toolsets", inMenu: "Tool sets", page: toolSetsPage, isOpen: () => can("toolset/list") },
  { name: "notes", inMenu: "Notes", page: notesPage, isOpen: () => can("annotation/list") },
  { name: "consent", isFocused: true, page: consentPage },
  { name: "connect", isFocused: true, page: connectPage },
];

/** Those that whoever is signed in may use. */
export const openSections = () => SECTIONS.filter(({ isOpen }) => isOpen?.() ?? true);
