// Starts headless Chromium and the viewer, for the page's tests and its benchmark.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";

import { type Browser, chromium } from "playwright-core";

/** Takes `CHROMIUM`, or else the one on PATH. */
export function launchChromium(): Promise<Browser> {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => folders.map((folder) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find((path) => existsSync(path));
  if (executablePath === undefined) throw new Error("Chromium is not on PATH; install it or set CHROMIUM");
  const args = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  return chromium.launch({ executablePath, args });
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
