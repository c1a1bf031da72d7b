import { type Browser, chromium } from "playwright-core";
import { findOrInstall, onPath } from "../support/programs.js";

/** The first is the same engine without the window, which makes it lighter. */
const NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];

/** The machine's own Chromium, or the one that `CHROMIUM` names. Playwright turns off its calls home. */
export async function launchChromium(): Promise<Browser> {
  const find = () => process.env.CHROMIUM ?? NAMES.map(onPath).find(Boolean);
  const executablePath = await findOrInstall({
    name: "chromium",
    find,
    debian: ["chromium-headless-shell", "fonts-dejavu-core"],
  });
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
