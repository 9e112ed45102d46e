// Plays the supervisor's own copy of a recording. The file never leaves the browser.

import { html } from "./dom.js";
import { duration } from "./words.js";

export class Player {
  #audio = html("audio", { controls: "", hidden: "" });
  #chooser = html("input", { type: "file", "aria-label": "Your copy of the recording" });
  #offset = html("input", { type: "number", value: 0, step: 0.5 });
  #note = html("p.quiet", { role: "status" });
  #wanted;

  /** `call` has its length in `seconds` and, if it was imported, its `file`. */
  constructor(call, signal) {
    const named = call.file ? ["It was imported from ", html("bdi", call.file), ". "] : [];
    const offset = html("label.quiet", { hidden: "" }, "The call begins ", this.#offset, " seconds into this file");
    this.#note.append(...named, "The file plays in this page only. It is never uploaded.");
    this.element = html("div.player", this.#chooser, this.#audio, offset, this.#note);
    this.#chooser.onchange = () => {
      const [file] = this.#chooser.files;
      if (!file) return;
      URL.revokeObjectURL(this.#audio.src);
      this.#audio.src = URL.createObjectURL(file);
    };
    this.#audio.onerror = () => {
      this.#audio.hidden = offset.hidden = true;
      this.#note.textContent = "This browser cannot play that file. Convert it to FLAC or MP3 first.";
    };
    this.#audio.onloadedmetadata = () => {
      this.#audio.hidden = offset.hidden = false;
      const isShort = this.#audio.duration < call.seconds - 1;
      this.#note.textContent = isShort
        ? `This file lasts ${duration(this.#audio.duration)} and the call ${duration(call.seconds)}. Is it the right one?`
        : "Choose a moment, or a place on a timeline, to hear it.";
      if (this.#wanted !== undefined) this.play(this.#wanted);
    };
    signal.addEventListener("abort", () => {
      this.#audio.pause();
      URL.revokeObjectURL(this.#audio.src);
    });
  }

  /** Calls `show` with the seconds into the call, as it plays. */
  follow(show) {
    this.#audio.ontimeupdate = () => show(this.#audio.currentTime - Number(this.#offset.value));
  }

  /** Plays from `seconds` into the call, first asking for the file if there is none. */
  play(seconds) {
    this.#wanted = this.#audio.hidden ? seconds : undefined;
    if (this.#audio.hidden) {
      this.#chooser.click();
      return;
    }
    this.#audio.currentTime = Math.max(0, seconds + Number(this.#offset.value));
    // A browser may refuse to start by itself; its own play button then works.
    this.#audio.play().catch(() => {});
  }
}
