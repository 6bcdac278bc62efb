// What the panels of Run, Compare and Tune share: a job's progress, a way to stop it, and its report.

import { byId, el, message } from "../dom.js";
import { isBusy, startJob, stopJob } from "../jobs.js";
import { diagnosticsOf } from "../problems.js";
import { isSameWork } from "../requests.js";
import { update, watch } from "../state.js";

export class JobPanel {
  #bar = el("progress", { "aria-label": "Progress" });
  #words = el("span", { class: "quiet" });
  #stop = el("button", { onclick: () => stopJob(this.tab) }, "Stop");
  // Outside the report, which scrolls.
  #notice = el("div", { class: "outdated toolbar", role: "status" }, "These figures are from before your last edit.");

  /** `report(result, job)` and `interim(progress)` return what to show. A job keeps its `facts()`. */
  constructor({ tab, button, route, request, facts, report, interim }) {
    Object.assign(this, { tab, route, request, facts, report, interim });
    this.progress = byId(`panel-${tab}`).querySelector(".progress");
    this.body = byId(`panel-${tab}`).querySelector(".report");
    this.progress.append(this.#stop, this.#bar, this.#words);
    this.body.before(this.#notice);
    button.addEventListener("click", () => this.start());
    watch(({ jobs }) => [jobs[tab]], (job) => this.#showJob(job));
    watch(({ jobs, draft }) => [jobs[tab], draft], (job, draft) => this.#showAge(job, draft));
  }

  start() {
    update({ tab: this.tab });
    startJob(this.tab, this.route, this.request, this.facts?.());
    byId("output").scrollIntoView({ block: "nearest" });
  }

  #showJob(job) {
    this.progress.hidden = !isBusy(job);
    this.body.ariaBusy = isBusy(job);
    if (!job) return;
    if (isBusy(job)) this.#showProgress(job);
    const content = isBusy(job) ? job.progress && this.interim?.(job.progress) : this.#outcome(job);
    // Until a job has something of its own to show, the last one's report stays, greyed out.
    this.body.classList.toggle("behind", !content);
    if (content) this.body.replaceChildren(content);
  }

  #outcome(job) {
    if (job.result) return this.report(job.result, job);
    const reason = job.problem && diagnosticsOf(job.problem)[0].message.split("\n")[0];
    return el("p", { class: "empty" }, reason ? ["No result: ", message(reason)] : "Stopped.");
  }

  #showProgress({ status, progress, setback, isStopping }) {
    const doing = isStopping ? "stopping" : progress?.message || status;
    this.#words.textContent = setback ? "reconnecting…" : doing;
    this.#stop.disabled = Boolean(isStopping);
    if (progress?.fraction) this.#bar.value = progress.fraction;
    else this.#bar.removeAttribute("value");
  }

  #showAge(job, draft) {
    const hasFigures = Boolean(job?.result ?? job?.progress?.trials.length);
    const isOld = hasFigures && !isSameWork(job.draft, draft);
    this.#notice.hidden = !isOld;
    this.body.classList.toggle("old", isOld);
  }
}
