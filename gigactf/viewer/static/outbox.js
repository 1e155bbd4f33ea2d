// Edits on their way to the server, in order. Each stays in the browser's storage until the server has saved it.

import { request } from "./requests.js";
import { withStorage } from "./settings.js";

const RETRY = 1000; // milliseconds
const REFUSALS = [400, 413]; // sending it again would not help

const withLocal = (use) => withStorage(() => use(localStorage));

// It fires "change", "saved" and "refused".
export class Outbox extends L.Evented {
  edits = [];
  trouble = null; // why the first edit is not saved yet
  sending = false;

  // Take over what an earlier page of this project, on this port, could not save.
  open(project) {
    this.prefix = `edit ${project} `;
    withLocal((storage) => {
      const keys = Object.keys(storage).filter((key) => key.startsWith(this.prefix));
      this.edits.unshift(...keys.map((key) => JSON.parse(storage.getItem(key))).sort((a, b) => a.time - b.time));
    });
    this.fire("change").send();
  }

  add(content) {
    const edit = { ...content, id: crypto.randomUUID(), time: performance.timeOrigin + performance.now() };
    withLocal((storage) => storage.setItem(this.prefix + edit.id, JSON.stringify(edit)));
    this.edits.push(edit);
    this.fire("change").send();
  }

  async send() {
    if (this.sending) return;
    this.sending = true;
    while (this.edits.length) {
      const [edit] = this.edits;
      const error = await post(edit).then(() => null, (error) => error);
      this.trouble = error && !REFUSALS.includes(error.status) ? error : null;
      if (!this.trouble) {
        this.edits.shift();
        withLocal((storage) => storage.removeItem(this.prefix + edit.id));
        this.fire(error ? "refused" : "saved", { edit, error });
      }
      this.fire("change");
      if (this.trouble) await new Promise((resolve) => setTimeout(resolve, RETRY));
    }
    this.sending = false;
  }
}

// Under the page's own referrer policy, a browser may hide the Origin that the server checks.
export const post = (edit) =>
  request("edits", { method: "POST", body: JSON.stringify(edit), referrerPolicy: "same-origin" });
