// The service words its advice for the admin API. The console names its own page for the same step.

const PAGES = [
  [/Store one with system\/secret\/set, and give its name in the spec's `auth\..*`/, "Set one under Credentials"],
  [/Set the spec's `baseUrl`|An admin must set `baseUrl` on \/admin\/specs\/[\w-]+/, "Set a base URL under Settings"],
];

export const forConsole = (message) => PAGES.reduce((text, [advice, page]) => text.replace(advice, page), message);
