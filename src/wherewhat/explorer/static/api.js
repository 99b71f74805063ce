// Requests to the server. A failure becomes an Error whose message can be shown as it is.

import { clearMessage } from "./message.js";

const OUTAGE = "The explorer does not answer. Start it again with wherewhat explore.";
const MILLISECONDS_BETWEEN_TRIES = 1000;

/** Fires "back" when the server answers after an outage. */
export const connection = new EventTarget();
let retry = null;

async function request(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch {
    retry ??= setInterval(() => request("names").catch(() => {}), MILLISECONDS_BETWEEN_TRIES);
    throw Object.assign(new Error(OUTAGE), { isOutage: true });
  }
  if (retry !== null) {
    clearInterval(retry);
    retry = null;
    clearMessage(OUTAGE);
    connection.dispatchEvent(new Event("back"));
  }
  if (response.ok) return response;
  if (response.status === 403) throw new Error("This address no longer works. Open the one that wherewhat explore printed.");
  const { error = "That failed unexpectedly. The explorer's terminal says why." } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error), { status: response.status });
}

export function post(path, fields) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(fields) });
}

export const get = async (path) => (await request(path)).json();
export const ask = async (path, fields) => (await post(path, fields)).json();
export const drawUrl = async (path, fields) => urlOf(await post(path, fields));

/** A data URL, since a blob takes two more trips between the browser's processes to be shown. */
export async function urlOf(response) {
  const bytes = new Uint8Array(await response.arrayBuffer());
  const text = bytes.toBase64?.() ?? btoa(Array.from(bytes, (b) => String.fromCharCode(b)).join(""));
  return `data:${response.headers.get("Content-Type")};base64,${text}`;
}

/** Has the server read a picture file. */
export async function upload({ cannot_project: cannotProject, max_upload_bytes: limit }, path, file, options = {}) {
  if (cannotProject) throw new Error(cannotProject);
  if (file.size > limit) throw new Error(`${file.name} is larger than the limit of ${limit / 1e6} MB. Scale it down first.`);
  // A folder, or a file that has gone, would otherwise look like a server that has stopped.
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`Cannot read ${file.name}. Choose one picture file.`);
  });
  const query = new URLSearchParams({ name: file.name, ...options });
  return (await request(`${path}?${query}`, { method: "POST", body: file })).json();
}
