// Times `view` from the start of its process to its first painted screen, in a browser that is already open.
//
//   npx tsx benches/viewer/first-screen.ts BINARY PROJECT [TRACE]   the list, or one trace
//   npx tsx benches/viewer/first-screen.ts BINARY PROJECT --report  the one-file report's size and first screen

import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

import { type Viewer, launchChromium, startViewer } from "../../tests/view/browser.js";

const RUNS = 7;

const [given, project, subject] = process.argv.slice(2);
if (given === undefined || project === undefined) throw new Error("usage: first-screen.ts BINARY PROJECT [TRACE | --report]");
const binary = resolve(given);

async function measure(landmark: string, open: () => Promise<Viewer>): Promise<void> {
  const browser = await launchChromium();
  const times: number[] = [];
  for (let run = 0; run < RUNS; run++) {
    const page = await browser.newPage();
    const start = performance.now();
    const viewer = await open();
    try {
      await page.goto(viewer.address, { waitUntil: "commit" });
      await page.waitForFunction((selector) => document.querySelector(selector), landmark);
      await page.evaluate(() => new Promise((painted) => requestAnimationFrame(() => setTimeout(painted))));
      times.push(Math.round(performance.now() - start));
    } finally {
      viewer.stop();
      await page.close();
    }
  }
  await browser.close();
  times.sort((one, other) => one - other);
  console.log(JSON.stringify({ median_ms: times[RUNS >> 1], runs_ms: times }));
}

if (subject === "--report") {
  const folder = mkdtempSync(join(tmpdir(), "evalharness-report-"));
  const report = join(folder, "report.html");
  spawnSync(binary, ["run", "-o", report], { cwd: project, stdio: ["ignore", "ignore", "inherit"] });
  console.log(JSON.stringify({ report_bytes: statSync(report).size }));
  await measure(".case", () => Promise.resolve({ address: pathToFileURL(report).href, stop: () => undefined }));
  rmSync(folder, { recursive: true });
} else if (subject === undefined) {
  await measure("a.listed", () => startViewer(binary, project));
} else {
  await measure(".round", () => startViewer(binary, project, subject));
}
