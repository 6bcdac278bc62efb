// Starts the page, and ties its parts together.

import { loadExamples, loadLibrary, openExample } from "./catalogue.js";
import { byId, toast } from "./dom.js";
import { liveRequest, refreshSoon } from "./live.js";
import { comparePanel } from "./panels/compare.js";
import { runPanel } from "./panels/run.js";
import { tunePanel } from "./panels/tune.js";
import { showProblem } from "./problems.js";
import { copy, curlCommand, decodeState, encodeState } from "./share.js";
import "./splitter.js";
import { currentTab, onTab, showTab } from "./tabs.js";
import { onEdit, restore, snapshot } from "./workspace.js";

const SAVE_PAUSE_MS = 500;
const JOB_PANELS = { run: runPanel, compare: comparePanel, tune: tunePanel };
let saveTimer;

async function saveInAddress() {
  history.replaceState(null, "", `#${await encodeState({ ...snapshot(), tab: currentTab() })}`);
}

function saveSoon() {
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveInAddress, SAVE_PAUSE_MS);
}

async function openAddress() {
  if (!location.hash) return openExample(0);
  try {
    const state = await decodeState(location.hash.slice(1));
    restore(state);
    showTab(state.tab);
  } catch {
    toast("This link is damaged or cut short, so here is the first example.");
    await openExample(0);
  }
}

function copyCurl() {
  const panel = JOB_PANELS[currentTab()];
  const route = panel?.route ?? "v1/transform";
  try {
    copy(curlCommand(route, panel ? panel.request() : liveRequest()), `the request to /${route}`);
  } catch (problem) {
    showProblem(problem);
  }
}

function applyTheme() {
  document.documentElement.style.colorScheme = byId("theme").value;
}

byId("theme").value = localStorage.getItem("theme") ?? byId("theme").value;
applyTheme();
byId("theme").addEventListener("change", () => {
  localStorage.setItem("theme", byId("theme").value);
  applyTheme();
});

byId("api-key").value = sessionStorage.getItem("api-key") ?? "";
byId("api-key").addEventListener("change", () => {
  sessionStorage.setItem("api-key", byId("api-key").value);
  loadLibrary();
  refreshSoon();
});

byId("copy-curl").addEventListener("click", copyCurl);
byId("copy-link").addEventListener("click", async () => {
  await saveInAddress();
  copy(location.href, "a link to this page");
});
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  runPanel.start();
});
addEventListener("hashchange", openAddress);

showTab("ir");
onEdit(saveSoon);
onTab(saveSoon);
onEdit(() => {
  // A menu that is being stepped through with the arrow keys keeps its place.
  for (const menu of [byId("example"), byId("library")]) if (menu !== document.activeElement) menu.value = "";
});
loadLibrary();
await loadExamples();
await openAddress();
