// The project as the page knows it. It follows the server, so other tabs and other programs show up within a second.
// It fires "refreshed", "run" with the state of the full run, and "message" with a refusal, or none when that is past.

import { Outbox, post } from "./outbox.js";
import { requestJson } from "./requests.js";

const POLL = 700; // milliseconds

export class Project extends L.Evented {
  outbox = new Outbox();
  version = null;

  constructor(browsing) {
    super();
    this.browsing = browsing;
    this.outbox.on("saved", () => this.refresh());
    this.outbox.on("refused", ({ error }) => this.fire("message", { error }).refresh());
    addEventListener("beforeunload", (event) => this.outbox.trouble && event.preventDefault());
  }

  // To marks or classes. It is kept until it is saved.
  edit(content) {
    this.fire("message").outbox.add(content);
  }

  // To start or cancel a run, which makes sense only now. It follows the edits before it.
  async command(content) {
    this.fire("message");
    while (this.outbox.edits.length && !this.outbox.trouble) await new Promise((go) => this.outbox.once("change", go));
    await post(content).then(() => this.poll()).catch((error) => this.fire("message", { error }));
  }

  // A refresh that is under way may have started before the change.
  refresh() {
    return this.browsing.attempt(async () => {
      await this.browsing.refreshing;
      await this.browsing.refresh();
      this.fire("refreshed");
    });
  }

  async poll() {
    const { id, version, run } = await requestJson("project");
    if (!this.outbox.prefix) this.outbox.open(id);
    const changed = version !== this.version;
    this.version = version;
    if (changed) await this.refresh();
    this.fire("run", { run });
  }

  async follow() {
    await this.poll().catch((error) => {
      this.version = null; // so that the note goes when the server answers again
      this.browsing.report(error);
    });
    setTimeout(() => this.follow(), POLL);
  }
}
