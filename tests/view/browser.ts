// Starts a headless browser and the viewer, for the page's tests and its benchmark. Neither browser can look up a host.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";

import { type Browser, chromium, firefox } from "playwright-core";

const CHROMIUM_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/** Playwright's profile has already turned off updates, telemetry and safe browsing. */
const FIREFOX_PREFERENCES = {
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "network.captive-portal-service.enabled": false,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "browser.region.network.url": "",
  "dom.push.connection.enabled": false,
  "toolkit.telemetry.enabled": false,
  "dom.events.testing.asyncClipboard": true,
};

/** The program that `variable` names, or else the first of `names` on PATH. */
function installed(variable: string, names: string[]): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found = process.env[variable] ?? names.flatMap((name) => folders.map((folder) => join(folder, name))).find((path) => existsSync(path));
  if (found === undefined) throw new Error(`none of ${names.join(", ")} is on PATH; install one or set ${variable}`);
  return found;
}

export function launchChromium(): Promise<Browser> {
  return chromium.launch({ executablePath: installed("CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]), args: CHROMIUM_FLAGS });
}

/** A stock Firefox, driven through WebDriver BiDi. */
export function launchFirefox(): Promise<Browser> {
  return firefox.launch({
    channel: "moz-firefox",
    executablePath: installed("FIREFOX", ["firefox-esr", "firefox"]),
    firefoxUserPrefs: FIREFOX_PREFERENCES,
    // A release build heeds `services.settings.server` only with this.
    env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
  });
}

export interface Viewer {
  address: string;
  stop(): void;
}

export async function startViewer(binary: string, project: string, ...flags: string[]): Promise<Viewer> {
  const viewer = spawn(binary, ["view", "--port", "0", ...flags], { cwd: project, stdio: ["ignore", "pipe", "inherit"] });
  const printed = once(createInterface(viewer.stdout), "line") as Promise<[string]>;
  const [address] = await Promise.race([printed, once(viewer, "exit").then(() => [undefined])]);
  if (address === undefined) throw new Error("the viewer exited before it printed an address");
  return { address, stop: () => viewer.kill() };
}
