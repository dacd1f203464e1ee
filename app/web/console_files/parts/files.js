// Chosen and stored files, and previews of images.

import { SERVICE } from "../core/address.js";
import { demand, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { later } from "./controls.js";
import { icon } from "./icons.js";
import { notice } from "./widgets.js";

const LARGEST_PREVIEW = 10 * 1024 * 1024;

export async function bytesOf(path, file) {
  try {
    return new Uint8Array(await file.arrayBuffer());
  } catch {
    throw new Error(`\`${path}\` was changed or moved after you chose it. Choose it again.`);
  }
}

/** Stores a chosen file, and gives its fileRef. */
export async function storeFile(body) {
  // A request whose file cannot be read fails as if the service were down.
  await bytesOf(body.name, body.slice(0, 1));
  return request("POST", "/~files", { body, query: { name: body.name } });
}

/** Not SVG, which can hold a script that would run if the image were opened in a tab. */
export const isPreviewable = (contentType) => /^image\/(png|jpeg|gif|webp|avif)\b/i.test(contentType);

export function preview(blob, name) {
  const src = URL.createObjectURL(blob);
  const release = () => URL.revokeObjectURL(src);
  return h("img.preview", { src, alt: name, onload: release, onerror: release });
}

/** A signed link, so that the browser saves a file of any size itself. This page knows the service's address best. */
export const downloadLink = ({ path, url }) =>
  h(
    "a.button.small",
    { href: `${SERVICE}/~files/${path}${new URL(url).search}`, download: true },
    icon("download"),
    "Download",
  );

export function storedFile(file) {
  const { path, name, contentType, size } = file;
  const image = async () => preview(await (await demand("GET", `/~files/${path}`)).blob(), name);
  return [
    notice(
      "info",
      h("p", {}, "Stored as ", h("code", {}, name), " of type ", h("code", {}, contentType)),
      downloadLink(file),
    ),
    isPreviewable(contentType) && size <= LARGEST_PREVIEW && later(image),
  ];
}
