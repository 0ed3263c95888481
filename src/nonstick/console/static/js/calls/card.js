// One call, from its start to its result.

import { afterPaint, fill, h } from "../dom.js";
import { shortened } from "../format.js";
import { errorView, resultView } from "../results/result.js";
import { command } from "../socket.js";
import { announce, badge, button } from "../widgets.js";
import { Activity } from "./activity.js";
import { questionView } from "./question.js";
import { Timeline } from "./timeline.js";
import { TRIALS } from "./trials.js";

export class CallCard {
  hasEnded = false;
  #state = h("span.state");
  #activity = new Activity();
  #timeline = new Timeline();
  #questions = new Map();
  #asked = h("div.stack");
  #ending = h("div.stack");
  #stop = button("Cancel call", () => command("cancel", { call: this.outcome.id }));
  #returnTo = document.activeElement;
  #app;

  /** With `takesFocus`, a question gets the keyboard, unless its user has moved on meanwhile. */
  constructor(order, { takesFocus }) {
    this.name = order.name;
    this.takesFocus = takesFocus;
    const given = Object.keys(order.arguments ?? {}).length > 0 ? shortened(JSON.stringify(order.arguments), 200) : "";
    this.element = h("details.card.call", { open: true },
      h("summary", {},
        h("h3.name", {}, order.name),
        h("code.quiet.given", {}, given),
        this.#timeline.route,
        this.#state,
      ),
      h("div.stack.body", {},
        order.trial && h("p.tags", {}, badge("Trial", "busy"), TRIALS[order.trial].label),
        this.#activity.element, this.#asked, this.#stop, this.#ending, this.#timeline.element,
      ),
    );
    this.#show("Running", "busy");
    this.outcome = command("call", order, (event) => this.#hear(event));
    // Taking in a large result has used up one frame already.
    this.outcome.finally(afterPaint).then(
      (result) => this.#end(resultView(result), ...(result.isError ? ["Tool error", "bad"] : ["Done", "good"])),
      (error) => (error.isCancelled ? this.#end(null, "Cancelled") : this.#end(errorView(error), "Failed", "bad")),
    );
  }

  host(app) {
    this.#app = app;
    this.#ending.before(app.element);
  }

  async remove() {
    this.element.hidden = true;
    await this.#app?.close();
    this.element.remove();
  }

  #show(label, tone) {
    fill(this.#state, badge(label, tone));
  }

  #hear(event) {
    if (event.type === "exchange") this.#timeline.add(event);
    else if (event.type === "question") this.#ask(event);
    else if (event.type === "question closed") this.#closeQuestion(event.number);
    else this.#activity.add(event);
    if (event.type === "task") fill(this.#stop, "Cancel task");
  }

  #ask(question) {
    const answer = (given) => command("answer", { call: this.outcome.id, question: question.number, answer: given });
    const view = questionView(question, answer);
    this.#questions.set(question.number, view);
    this.#asked.append(view.element);
    for (let around = this.element; around; around = around.parentElement?.closest("details")) around.open = true;
    this.#show("Asking", "warn");
    announce(`${this.name} asks: ${question.message}`);
    view.element.scrollIntoView({ block: "nearest" });
    if (this.takesFocus && document.activeElement === this.#returnTo) view.focus();
  }

  #closeQuestion(number) {
    const { element } = this.#questions.get(number);
    this.#questions.delete(number);
    this.#withdraw(element);
    if (this.#questions.size === 0) this.#show("Running", "busy");
  }

  #withdraw(element) {
    if (element.contains(document.activeElement)) this.#returnTo.focus({ preventScroll: true });
    element.remove();
  }

  #end(view, label, tone) {
    this.hasEnded = true;
    for (const number of this.#questions.keys()) this.#closeQuestion(number);
    this.#withdraw(this.#stop);
    this.#activity.end();
    fill(this.#ending, view);
    this.#show(label, tone);
    announce(`${this.name}: ${label}`);
  }
}
