// What the panels of Run, Compare and Tune share: a job with progress, a way to stop it, a report.

import { runJob } from "../api.js";
import { byId, el } from "../dom.js";
import { clearProblem, showProblem } from "../problems.js";
import { showTab } from "../tabs.js";
import { onEdit } from "../workspace.js";

export class JobPanel {
  #stopper = null;
  #isEdited = false;
  #bar = el("progress", { "aria-label": "Progress" });
  #words = el("span", { class: "quiet" });

  /** `report(result, request)` and `interim(progress)` return what to show. */
  constructor({ tab, button, route, request, report, interim }) {
    Object.assign(this, { tab, button, route, request, report, interim });
    this.progress = byId(`panel-${tab}`).querySelector(".progress");
    this.body = byId(`panel-${tab}`).querySelector(".report");
    this.progress.append(el("button", { onclick: () => this.#stopper.abort() }, "Stop"), this.#bar, this.#words);
    button.addEventListener("click", () => this.start());
    onEdit(() => {
      this.#isEdited = true;
      this.#markAge();
    });
  }

  async start() {
    showTab(this.tab);
    if (this.#stopper) return;
    this.#stopper = new AbortController();
    this.#isEdited = false;
    this.#setBusy(true);
    try {
      const request = this.request();
      const job = await runJob(this.route, request, this.#stopper.signal, (it) => this.#showProgress(it));
      if (!this.#isEdited) clearProblem();
      this.body.replaceChildren(job.result ? this.report(job.result, request) : note("Stopped."));
    } catch (problem) {
      this.body.replaceChildren(note("No result."));
      showProblem(problem);
    } finally {
      this.#stopper = null;
      this.#setBusy(false);
      this.#markAge();
    }
  }

  #setBusy(isBusy) {
    this.progress.hidden = !isBusy;
    this.body.classList.toggle("behind", isBusy);
    this.body.ariaBusy = isBusy;
    this.#showProgress({ status: "queued" });
  }

  #showProgress({ status, progress }) {
    this.#words.textContent = progress?.message || status;
    if (progress?.fraction) this.#bar.value = progress.fraction;
    else this.#bar.removeAttribute("value");
    const interim = progress && this.interim?.(progress);
    if (!interim) return;
    this.body.classList.remove("behind");
    this.body.replaceChildren(interim);
  }

  #markAge() {
    if (!this.#isEdited || this.#stopper || this.body.querySelector(".empty, .outdated")) return;
    this.body.prepend(el("p", { class: "outdated quiet" }, "Measured before your last edit."));
  }
}

const note = (text) => el("p", { class: "empty" }, text);
