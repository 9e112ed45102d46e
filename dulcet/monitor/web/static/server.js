// What the page asks of the server: JSON on request, and the live feed.

// The server sends several frames a second, so this much silence is a dead connection.
const SILENCE_MS = 5000;
const RETRY_MS = 1000;

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `api/${path}?${new URLSearchParams(given)}`;
}

export async function ask(path, query) {
  const response = await fetch(address(path, query));
  // The session is over, and the page's own address now gives the sign-in form.
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Holds every shown call by its stream, and fires `change` with each frame and each loss. */
export class Feed extends EventTarget {
  calls = new Map();
  isConnected = false;
  history = {};
  refusals = [];
  nowMs = 0;
  about;

  async connect() {
    try {
      // Asked each time, because a restarted server may have another model.
      this.about = await ask("about");
    } catch {
      this.#retry();
      return;
    }
    const socket = new WebSocket(new URL("api/live", location.href).href.replace("http", "ws"));
    const lose = () => {
      clearTimeout(watchdog);
      socket.onmessage = socket.onclose = null;
      socket.close();
      this.#retry();
    };
    let watchdog = setTimeout(lose, SILENCE_MS);
    socket.onclose = lose;
    socket.onmessage = ({ data }) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(lose, SILENCE_MS);
      const frame = JSON.parse(data);
      if (frame.type !== "error") this.#apply(frame);
    };
  }

  #apply(frame) {
    // A connection's first frame has every call.
    if (!this.isConnected) this.calls.clear();
    for (const call of frame.changed) this.calls.set(call.stream, call);
    for (const stream of frame.ended) this.calls.delete(stream);
    Object.assign(this, { isConnected: true, history: frame.history, refusals: frame.refusals, nowMs: frame.now_ms });
    this.dispatchEvent(new Event("change"));
  }

  #retry() {
    this.isConnected = false;
    this.dispatchEvent(new Event("change"));
    setTimeout(() => this.connect(), RETRY_MS * (1 + Math.random()));
  }
}
