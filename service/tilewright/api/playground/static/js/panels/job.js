// What the panels of Run, Compare and Tune share: a job's progress, a way to stop it, and its report.

import { byId, el, message } from "../dom.js";
import { isBusy, slotOf, startJob, stopJob } from "../jobs.js";
import { diagnosticsOf } from "../problems.js";
import { isSameWork } from "../requests.js";
import { update, watch } from "../state.js";

const isSameKernel = (one, other) => one.kernel === other.kernel;

export const noResult = (reason) => el("p", { class: "empty" }, "No result: ", message(reason.split("\n")[0]));

export class JobPanel {
  #bar = el("progress", { "aria-label": "Progress" });
  #words = el("span", { class: "quiet" });
  #stop = el("button", { onclick: () => stopJob(slotOf(this.tab)) }, "Stop");
  // Outside the report, which scrolls.
  #notice = el("div", { class: "outdated toolbar", role: "status" });
  #placeholder;
  #reported;

  /**
   * `report(result, job)` and `interim(progress)` return what to show. A job keeps its `facts()`.
   * The report's buttons work while `canAct(job's draft, draft)`.
   */
  constructor({ tab, button, route, request, facts, report, interim, canAct = isSameKernel }) {
    Object.assign(this, { tab, route, request, facts, report, interim, canAct });
    this.progress = byId(`panel-${tab}`).querySelector(".progress");
    this.body = byId(`panel-${tab}`).querySelector(".report");
    this.#placeholder = this.body.firstElementChild;
    this.progress.append(this.#stop, this.#bar, this.#words);
    this.body.before(this.#notice);
    button.addEventListener("click", () => this.start());
    watch(({ jobs }) => [jobs[slotOf(tab)]], (job) => this.#showJob(job));
    watch(({ jobs, draft }) => [jobs[slotOf(tab)], draft], (job, draft) => this.#showAge(job, draft));
  }

  start({ route = this.route, request = this.request, facts = this.facts?.() } = {}) {
    update({ tab: this.tab });
    startJob(slotOf(this.tab), route, request, facts);
    byId("output").scrollIntoView({ block: "nearest" });
  }

  #showJob(job) {
    this.progress.hidden = !isBusy(job);
    this.body.ariaBusy = isBusy(job);
    if (isBusy(job)) this.#showProgress(job);
    const content = isBusy(job) ? job.progress && this.interim?.(job.progress) : job && this.#outcome(job);
    // Until a job has something of its own to show, the last report on its kernel stays, greyed out.
    const lingers = !content && job && this.#reported && isSameKernel(this.#reported, job.draft);
    this.body.classList.toggle("behind", Boolean(lingers));
    if (lingers) return;
    if (this.#reported !== job?.draft) this.body.scrollTop = 0;
    this.body.replaceChildren(content || this.#placeholder);
    this.#reported = content ? job.draft : undefined;
  }

  #outcome(job) {
    if (job.result) return this.report(job.result, job);
    return job.problem ? noResult(diagnosticsOf(job.problem)[0].message) : el("p", { class: "empty" }, "Stopped.");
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
    const subject = job?.draft.kernel ? `the kernel ${job.draft.kernel}` : "the whole program";
    const isElsewhere = isOld && !isSameKernel(job.draft, draft);
    this.#notice.textContent = `These figures are ${isElsewhere ? `of ${subject}` : "from before your last edit"}.`;
    this.#notice.hidden = !isOld;
    this.body.classList.toggle("old", isOld);
    this.isActive = Boolean(this.#reported) && this.canAct(this.#reported, draft);
    for (const button of this.body.querySelectorAll("button")) button.disabled = !this.isActive;
  }
}
