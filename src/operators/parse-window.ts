import { fixedWindow, type Window, type WindowWords } from "./windows/window.js";

const FLAGS: WindowWords = { size: "--window", slide: "--slide", timeZone: "--time-zone" };

/** The window that the command line spells, such as `10s`, `1d`, `1w` or `1mo`. Its errors name the flags. */
export function parseWindow(size: string, options: { slide?: string; timeZone?: string } = {}): Window {
  return fixedWindow(size, options.slide ?? size, options.timeZone, FLAGS);
}
