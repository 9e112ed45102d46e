// The package's entry in Node: `scoreFile` also takes a path, and Node 20 is given a WebSocket.

import { openAsBlob } from "node:fs";
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";

import * as client from "./dulcet.js";

export { DulcetError, scoreMicrophone, scoreTrack } from "./dulcet.js";

export async function scoreFile(file, options) {
  if (typeof file === "string" || file instanceof URL) {
    // `openAsBlob` would say neither which file it cannot open nor why.
    if (!(await stat(file)).isFile()) {
      throw new client.DulcetError("bad_audio", `${file} is not a file.`);
    }
    const filename = basename(file instanceof URL ? fileURLToPath(file) : file);
    return client.scoreFile(await openAsBlob(file), { filename, ...options });
  }
  return client.scoreFile(file, options);
}

export async function openStream(options) {
  return client.openStream({ WebSocket: await webSocketClass(), ...options });
}

async function webSocketClass() {
  try {
    return (await import("ws")).WebSocket;
  } catch (cause) {
    // npm installs no dependencies for a folder that it only links to.
    if (globalThis.WebSocket) return globalThis.WebSocket;
    const remedy = "Install this package with `npm install --install-links`, or use Node 22.";
    throw new client.DulcetError("no_websocket", remedy, { cause });
  }
}
