// The practice takes of this tab. They outlast a visit to another page, and go when the tab does.

export const MAX_TAKES = 8;

const EXTENSIONS = { "audio/webm": "webm", "audio/ogg": "ogg", "audio/mp4": "m4a" };
const TIME = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const UNREACHABLE = "The server cannot be reached. Your take is kept here: send it again when the server is back.";
const SIGNED_OUT = "You have been signed out. Sign in again in another tab, then send this take again.";

async function post(path, body) {
  const response = await fetch(`api/practice/${path}`, { method: "POST", body }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response.text();
  if (response.status === 401) throw new Error(SIGNED_OUT);
  const { message } = await response.json().catch(() => ({}));
  throw new Error(message ? `${message}.` : UNREACHABLE);
}

/** Fires `change`. A take has a `file` and its `url`, and later a `result` or a `problem`. */
class Takes extends EventTarget {
  #all = [];
  #lastJob = Promise.resolve();
  script = "";
  /** The takes in `report`, in its order. The report is markup from the server, which escapes all text. */
  reported = [];
  report = "";

  get waiting() {
    return this.#all.filter((take) => !this.reported.includes(take));
  }

  get isFull() {
    return this.#all.length >= MAX_TAKES;
  }

  add(audio) {
    const extension = EXTENSIONS[audio.type.split(";")[0]] ?? "webm";
    const file = audio.name ? audio : new File([audio], `recorded ${TIME.format().replaceAll(":", ".")}.${extension}`);
    const take = { file, url: URL.createObjectURL(audio) };
    this.#all.push(take);
    this.send(take);
  }

  send(take) {
    const form = new FormData();
    form.set("script", this.script);
    form.set("file", take.file);
    take.problem = undefined;
    this.#queue(async () => {
      try {
        if (!this.#all.includes(take)) return;
        take.result ??= await post("take", form);
        await this.#compare();
      } catch (error) {
        take.problem = error.message;
      }
    });
  }

  remove(take) {
    this.#all = this.#all.filter((each) => each !== take);
    URL.revokeObjectURL(take.url);
    if (!this.reported.includes(take)) return this.#changed();
    this.#queue(() => this.#compare().catch((error) => {
      // The old report would speak of a take that is gone.
      Object.assign(this, { reported: [], report: "" });
      for (const each of this.#all) each.problem ??= error.message;
    }));
  }

  async #compare() {
    const reported = this.#all.filter((take) => take.result);
    const report = reported.length ? await post("report", `[${reported.map((take) => take.result)}]`) : "";
    Object.assign(this, { reported, report });
  }

  /** One job at a time, so that an earlier reply never replaces a later one. */
  #queue(job) {
    this.#changed();
    this.#lastJob = this.#lastJob.then(job).then(() => this.#changed());
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

export const takes = new Takes();
