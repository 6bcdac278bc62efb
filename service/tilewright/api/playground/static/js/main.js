// Starts the page, and ties its parts together.

import "./tabs.js";
import { Problem } from "./api.js";
import { exampleDraft, loadExamples } from "./catalogue.js";
import { byId, toast } from "./dom.js";
import { draftOf } from "./draft.js";
import "./files/controls.js";
import { openEntry, saveInAddress } from "./history.js";
import { rejoinJobs } from "./jobs.js";
import { liveRequest } from "./live.js";
import "./panels/code.js";
import { comparePanel } from "./panels/compare.js";
import { runPanel } from "./panels/run.js";
import { tunePanel } from "./panels/tune.js";
import "./problems.js";
import "./program.js";
import { copy, curlCommand } from "./share.js";
import "./splitter.js";
import { start, state, update } from "./state.js";
import { editors } from "./workspace.js";

const JOB_PANELS = { run: runPanel, compare: comparePanel, tune: tunePanel };

async function openPage() {
  const isOpen = await openEntry().catch(() => toast("This link is damaged or cut short, so here is the first example."));
  if (isOpen) return;
  update({ draft: await exampleDraft(0) });
}

function copyCurl() {
  const panel = JOB_PANELS[state.tab];
  const route = panel?.route ?? "v1/transform";
  try {
    copy(curlCommand(route, panel ? panel.request() : liveRequest()), `the request to /${route}`);
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    toast(problem.message);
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

byId("api-key").value = state.key;
byId("api-key").addEventListener("input", ({ target }) => {
  update({ key: target.value.trim() });
  sessionStorage.setItem("api-key", state.key);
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
addEventListener("popstate", openPage);

await loadExamples();
await openPage();
for (const [name, editor] of Object.entries(editors)) editor.beginWith(state.draft[name]);
start();
rejoinJobs(draftOf);
